/* A library to be loaded late. */
long plugin_step(long n)
{
	return n > 3 ? n * n : 1;
}
