/* The few kernel types that bpf/ uses. libbpf relocates the marked ones against the running kernel.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

/* The x86-64 register file as a uprobe sees it. Its layout is ABI and needs no relocation. */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

/* The inode number of the PID namespace that the kernel starts with. */
#define PROC_PID_INIT_INO 0xeffffffc

struct thread_struct {
	unsigned long fsbase; /* which is also the thread's pthread_t */
} __attribute__((preserve_access_index));

struct sched_info {
	unsigned long pcount; /* how often it has got a processor */
	unsigned long long run_delay;
	unsigned long long last_arrival; /* by its run queue's clock */
} __attribute__((preserve_access_index));

struct rq {
	__u64 clock;
} __attribute__((preserve_access_index));

struct cfs_rq {
	struct rq *rq;
} __attribute__((preserve_access_index));

struct sched_entity {
	struct cfs_rq *cfs_rq; /* with CONFIG_FAIR_GROUP_SCHED */
} __attribute__((preserve_access_index));

struct ns_common {
	unsigned int inum;
} __attribute__((preserve_access_index));

struct pid_namespace {
	struct ns_common ns;
} __attribute__((preserve_access_index));

struct upid {
	int nr;
	struct pid_namespace *ns;
} __attribute__((preserve_access_index));

struct pid {
	unsigned int level;
	struct upid numbers[1]; /* one for each level */
} __attribute__((preserve_access_index));

struct inode {
	unsigned long i_ino;
} __attribute__((preserve_access_index));

struct file {
	struct inode *f_inode;
} __attribute__((preserve_access_index));

struct mm_struct {
	struct file *exe_file;
} __attribute__((preserve_access_index));

struct task_struct {
	/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
	unsigned int __state; /* 0 while it can run */
	int pid;
	int tgid;
	struct sched_entity se;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct completion *vfork_done;
	__u64 parent_exec_id;
	__u64 self_exec_id;
	struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
	struct thread_struct thread;
} __attribute__((preserve_access_index));

/* What a perf event's program is given. This is ABI too. */
struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};
