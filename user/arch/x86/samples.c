/* The code that attach/cost.c times probes on. */
#include "arch/arch.h"

__asm__(".pushsection .text\n"
	".globl sample_emulated, sample_stepped, sample_return, sample_python, sample_handler\n"
	"sample_emulated: push %rbp; pop %rbp; ret\n"
	"sample_stepped: xor %eax, %eax; ret\n"
	"sample_return: push %rbp; pop %rbp; ret\n"
	"sample_python: lea sample_frame(%rip), %rdi\n"
	"sample_handler: push %rbp; pop %rbp; ret\n"
	".popsection\n"
	/* With a layout of zeros, this is a frame whose code is not a function's. */
	".pushsection .data; .balign 8\n"
	"sample_frame: .quad sample_code\n"
	"sample_code: .quad 0\n"
	".popsection");

void sample_block_copy(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
