/* Short functions of several shapes. A request is a name and a count; the answer is ns a call. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FUNCTION(name, body)                                                                       \
	long name(long);                                                                           \
	__asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"   \
		".cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name              \
		"\n.popsection")

FUNCTION(leaf_endbr64, "endbr64; push %rbp; mov %rsp, %rbp; lea 1(%rdi), %rax; pop %rbp; ret");
FUNCTION(leaf_push, "push %rbp; mov %rsp, %rbp; lea 1(%rdi), %rax; pop %rbp; ret");
FUNCTION(leaf_test, "test %rdi, %rdi; js 1f; inc %rdi; 1: mov %rdi, %rax; ret");
FUNCTION(leaf_straight, "endbr64; lea 1(%rdi), %rax; ret");
FUNCTION(calls_leaf, "push %rbx; call leaf_straight; pop %rbx; ret");
FUNCTION(calls_libc_endbr64, "endbr64; push %rbx; call labs@PLT; pop %rbx; ret");
FUNCTION(calls_libc_push, "push %rbx; call labs@PLT; pop %rbx; ret");

/* clang-format off */
#define SHAPE(name) { #name, name }
/* clang-format on */

static const struct {
	const char *name;
	long (*function)(long);
} shapes[] = {
	SHAPE(leaf_endbr64),	SHAPE(leaf_push),  SHAPE(leaf_test),
	SHAPE(leaf_straight),	SHAPE(calls_leaf), SHAPE(calls_libc_endbr64),
	SHAPE(calls_libc_push),
};

static double time_calls(long (*function)(long), long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++)
		function(i);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (double)((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) /
	       (double)count;
}

int main(void)
{
	const size_t count = sizeof(shapes) / sizeof(shapes[0]);
	char name[64], calls[32];

	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\"", i ? ", " : "[", shapes[i].name);
	puts("]");
	while (!fflush(stdout) && scanf("%63s %31s", name, calls) == 2) {
		for (size_t i = 0; i < count; i++) {
			if (!strcmp(name, shapes[i].name))
				printf("%f\n",
				       time_calls(shapes[i].function, strtol(calls, NULL, 10)));
		}
	}
	return 0;
}
