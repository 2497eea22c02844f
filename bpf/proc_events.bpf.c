/*
 * Reports each new descendant, and each exec. A tracepoint would run for every process on the host.
 * So the program runs on a perf event that only descendants inherit: their page faults, of which
 * one comes within microseconds of a fork or an exec. A record in the task's local storage says
 * which image has been reported already.
 */
#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include "proc_events.h"

#define PID_NAMESPACE_DEPTH_MAX 32

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The PID namespace and the clock that user space has. */
const volatile __u32 pid_namespace;
const volatile __s64 clock_offset_ns;

__u64 lost;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PROC_EVENTS_RING_BYTES);
} ring SEC(".maps");

/* User space looks in here by pidfd, so a number that has been given away cannot mislead it. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct image);
} images SEC(".maps");

/* A task has a number in its own namespace and in each above it. */
static __always_inline __u32 number_of(struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const __u32 deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);

	for (__u32 level = 0; level <= PID_NAMESPACE_DEPTH_MAX && level <= deepest; level++) {
		const struct upid *number = (const void *)numbers;

		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(number, nr);
		numbers += bpf_core_type_size(struct upid);
	}
	return 0;
}

SEC("perf_event")
int page_fault(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct proc_event *event;
	struct image *image;

	/* A fork or exec leaves one thread. The child of a vfork counts only from its exec. */
	if (task->pid != task->tgid || task->vfork_done)
		return 0;
	image = bpf_task_storage_get(&images, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!image || image->exec_id == task->self_exec_id)
		return 0;
	if (image->time_ns && !image->exec_id) {
		image->exec_id = task->self_exec_id;
		return 0;
	}
	*image = (struct image){ bpf_ktime_get_ns() + clock_offset_ns, task->self_exec_id };
	event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);
	if (!event) {
		__sync_fetch_and_add(&lost, 1);
		return 0;
	}
	event->time_ns = image->time_ns;
	event->pid = number_of(task);
	event->program = BPF_CORE_READ(task, mm, exe_file, f_inode, i_ino);
	event->is_fork = task->self_exec_id == task->parent_exec_id;
	bpf_get_current_comm(event->name, sizeof(event->name));
	bpf_ringbuf_submit(event, 0);
	return 0;
}
