#include "attach/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/abi.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text_file.h"
#include "target/platform.h"

#define KERNEL_MINOR_BITS 20
#define PROC_USER_INIT_INO 0xeffffffd /* of the user namespace that the kernel starts with */
#define BTF_PATH "/sys/kernel/btf/vmlinux"

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool is_in_user_namespace(void)
{
	struct stat namespace;

	return !stat("/proc/self/ns/user", &namespace) && namespace.st_ino != PROC_USER_INIT_INO;
}

int kernel__check_privileges(struct execprof_error *error)
{
	if (platform__check_sandbox(error))
		return -1;
	if (is_in_user_namespace())
		return error__set(
			error,
			"no privileges to load BPF programs: root in a user namespace, as in a rootless container, is not enough; run as root on the host (sudo), with the PID that the process has there");
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return error__set(
		error,
		"no privileges to load BPF programs; run as root (sudo), or add the capabilities BPF, PERFMON, SYS_PTRACE and DAC_READ_SEARCH");
}

const char *kernel__missing_privilege(void)
{
	if (!has_capability(CAP_SYS_PTRACE) ||
	    !(has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)))
		return "other users' processes are out of reach; add the capabilities SYS_PTRACE and DAC_READ_SEARCH";
	if (!has_capability(CAP_SYS_ADMIN) && !has_capability(CAP_CHECKPOINT_RESTORE))
		return "a library that has been deleted or replaced since it was loaded is out of reach; add the capability CHECKPOINT_RESTORE";
	return NULL;
}

int kernel__check_types(struct execprof_error *error)
{
	if (!access(BTF_PATH, R_OK))
		return 0;
	return error__set(
		error,
		"the kernel's BTF (" BTF_PATH
		") is missing; boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");
}

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_DEBUG || !getenv("EXECPROF_DEBUG"))
		return 0;
	return vfprintf(stderr, format, args);
}

void kernel__hush_libbpf(void)
{
	libbpf_set_print(print_if_debugging);
}

static int load_uprobe(const struct bpf_insn *code, size_t count, int attach_type,
		       unsigned int flags)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .prog_flags = flags);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", code, count, &options);
}

int kernel__load_empty_uprobe(int attach_type, unsigned int flags)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return load_uprobe(return_zero, ARRAY_SIZE(return_zero), attach_type, flags);
}

static bool has_loaded(int program)
{
	close_fd(&program);
	return program >= 0;
}

bool kernel__uprobes_may_sleep(void)
{
	return has_loaded(kernel__load_empty_uprobe(0, BPF_F_SLEEPABLE));
}

/* Lockdown forbids the helper that reads kernel memory. /sys/kernel/security is seldom mounted. */
int kernel__check_lockdown(struct execprof_error *error)
{
	static const struct bpf_insn read_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	if (!has_loaded(kernel__load_empty_uprobe(0, 0)) ||
	    has_loaded(load_uprobe(read_nothing, ARRAY_SIZE(read_nothing), 0, 0)))
		return 0;
	return error__set(
		error,
		"the kernel's lockdown is at confidentiality, which forbids these BPF programs; boot with lockdown=integrity, which is also what Secure Boot asks for");
}

static bool filters_uretprobes;

/* Making the call would not tell: a filter of our own may answer that there is none. */
static bool has_uretprobe_call(void)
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
static _Noreturn void try_uretprobe_call(void)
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

static void ask_about_uretprobes(void)
{
	int status = -1;
	pid_t child;

	if (!has_uretprobe_call())
		return;
	child = fork();
	if (!child)
		try_uretprobe_call();
	if (child > 0)
		waitpid(child, &status, 0);
	filters_uretprobes = status != 0;
}

bool kernel__filters_uretprobes(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, ask_about_uretprobes);
	return filters_uretprobes;
}

int kernel__explain_load_failure(int cause, struct execprof_error *error)
{
	if (kernel__check_types(error) || kernel__check_lockdown(error))
		return -1;
	if (cause == EPERM || cause == ENOSYS)
		return error__set(
			error,
			"the kernel refused to load BPF programs (%s); it needs CONFIG_BPF_SYSCALL, and a seccomp profile or a security module must allow bpf and perf_event_open",
			strerror(cause));
	return error__set(
		error,
		"cannot load the BPF programs: %s; they need Linux 5.15 or later with CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS (EXECPROF_DEBUG=1 shows the details)",
		strerror(cause));
}

int64_t kernel__clock_offset_ns(void)
{
	char line[80] = "", *rest; /* "monotonic SECONDS NANOSECONDS" */
	int64_t seconds;

	text_file__first_line("/proc/self/timens_offsets", line, sizeof(line));
	seconds = strtoll(line + strcspn(line, " "), &rest, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}

struct control kernel__control_for(const struct process *process)
{
	return (struct control){
		.pidns_dev =
			major(process->pidns_dev) << KERNEL_MINOR_BITS | minor(process->pidns_dev),
		.pidns_ino = process->pidns_ino,
		.pid = process->own_pid,
		.clock_offset_ns = kernel__clock_offset_ns(),
	};
}
