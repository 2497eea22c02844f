/* Not CUDA: three of its names on one function, by an alias and by a jump. */
int cuStreamSynchronize(void *stream)
{
	return stream != 0;
}

int cuStreamSynchronize_ptsz(void *stream) __attribute__((alias("cuStreamSynchronize")));

__asm__(".globl cudaStreamSynchronize\n.type cudaStreamSynchronize, @function\n"
	"cudaStreamSynchronize: jmp cuStreamSynchronize@PLT\n"
	".size cudaStreamSynchronize, . - cudaStreamSynchronize");
