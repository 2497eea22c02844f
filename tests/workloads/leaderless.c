/* Its main thread exits at once. Another answers each number with that many calls, and its own id.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_t main_thread;

__attribute__((noinline, weak)) void step(void)
{
	getppid();
}

static void *serve(void *unused)
{
	char line[32] = "0";

	pthread_join(main_thread, NULL);
	do {
		for (long n = strtol(line, NULL, 10); n > 0; n--)
			step();
		printf("%d\n", gettid());
		fflush(stdout);
	} while (fgets(line, sizeof(line), stdin));
	return NULL;
}

int main(void)
{
	pthread_t thread;

	main_thread = pthread_self();
	if (pthread_create(&thread, NULL, serve, NULL))
		return 1;
	pthread_exit(NULL);
}
