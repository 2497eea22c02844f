#include "attach/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

#define KERNEL_MINOR_BITS 20
#define BTF_PATH "/sys/kernel/btf/vmlinux"

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int kernel__check_privileges(struct execprof_error *error)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return error__set(
		error,
		"no privileges to load BPF programs; run as root (sudo), and in a container add the capabilities SYS_ADMIN and SYS_PTRACE");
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

int kernel__load_empty_uprobe(int attach_type, unsigned int flags)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .prog_flags = flags);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", return_zero,
			     ARRAY_SIZE(return_zero), &options);
}

bool kernel__uprobes_may_sleep(void)
{
	const int program = kernel__load_empty_uprobe(0, BPF_F_SLEEPABLE);

	if (program >= 0)
		close(program);
	return program >= 0;
}

int kernel__explain_load_failure(int cause, struct execprof_error *error)
{
	if (access(BTF_PATH, R_OK))
		return error__set(
			error,
			"the kernel's BTF (" BTF_PATH
			") is missing; boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");
	if (cause == EPERM)
		return error__set(
			error,
			"the kernel refused to load BPF programs; root in a user namespace is not enough, and lockdown or seccomp may forbid it: run as root on the host");
	return error__set(
		error,
		"cannot load the BPF programs: %s; they need Linux 5.15 or later with CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS (EXECPROF_DEBUG=1 shows the details)",
		strerror(cause));
}

int64_t kernel__clock_offset_ns(void)
{
	FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[80] = "", *rest;
	int64_t seconds;

	if (!file)
		return 0;
	if (!fgets(line, sizeof(line), file)) /* "monotonic SECONDS NANOSECONDS" */
		line[0] = '\0';
	fclose(file);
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
