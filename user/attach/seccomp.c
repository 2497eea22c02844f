#include "attach/seccomp.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/abi.h"
#include "base/array.h"

static bool kernel_filters_call;

/* Making the call would not tell: a filter of our own may answer that there is none. */
static bool has_call(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	bool found = !types;

	for (__u32 id = 1; !found && id < btf__type_cnt(types); id++)
		found = strstr(btf__name_by_offset(types, btf__type_by_id(types, id)->name_off),
			       "sys_uretprobe");
	btf__free(types);
	return found;
}

static void end_well(int signal)
{
	_exit(0);
}

/* Refuses itself the call, and makes it. If it gets through, the kernel objects with SIGILL. */
static _Noreturn void try_call(void)
{
	static struct sock_filter refuse[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH_SYS_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGILL, end_well);
	prctl(PR_SET_DUMPABLE, 0); /* a filter that we were born with may kill us instead */
	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){ ARRAY_SIZE(refuse), refuse }))
		syscall(ARCH_SYS_URETPROBE);
	_exit(1);
}

static void ask_kernel(void)
{
	int status = -1;
	pid_t child;

	if (!has_call())
		return;
	child = fork();
	if (!child)
		try_call();
	if (child > 0)
		waitpid(child, &status, 0);
	kernel_filters_call = status != 0;
}

bool seccomp__filters_uretprobes(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, ask_kernel);
	return kernel_filters_call;
}
