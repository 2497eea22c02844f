/* A small C program for odd circumstances. It answers each number with that many calls. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(call)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                     \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static volatile long sum;

/* It calls nothing, so it gets a return probe wherever those are safe. */
__attribute__((noinline, weak)) void near_step(long n)
{
	sum += n;
}

/* The linker can be told to put this one in a segment of its own. */
__attribute__((noinline, section(".far"))) void far_step(long n)
{
	sum += 2 * n;
}

static void allow_little(void)
{
	struct sock_filter list[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(list) / sizeof(list[0]), list }))
		abort();
}

static void say(long number)
{
	char line[32];

	if (write(STDOUT_FILENO, line, snprintf(line, sizeof(line), "%ld\n", number)) < 0)
		abort();
}

static void *serve(void *filtered)
{
	char line[32] = "";

	if (filtered)
		allow_little();
	say(0);
	while (read(STDIN_FILENO, memset(line, 0, sizeof(line)), sizeof(line) - 1) > 0) {
		sum = 0;
		for (long n = strtol(line, NULL, 10); n > 0; n--) {
			near_step(n);
			far_step(n);
		}
		say(sum);
	}
	_exit(0);
}

/* With "process" it serves under an allow-list, and with "thread" only its second thread does. */
int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2 || strcmp(argv[1], "thread") != 0)
		serve(argv[1]);
	return pthread_create(&thread, NULL, serve, argv[1]) || pthread_join(thread, NULL);
}
