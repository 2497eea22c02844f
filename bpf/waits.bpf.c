/*
 * Where a thread's time goes when it is not at its own work. Both programs run on perf events of
 * the target's threads, so nothing else on the host is hooked, and neither needs a symbol.
 *
 * One runs as a thread leaves its processor. The scheduler's own records later say when it came
 * back, and how much of the time between it was ready to run. The rest is a wait for the GIL if the
 * thread went to sleep on a futex inside the GIL's structure. A thread that is throttled by its
 * cgroup leaves while it can still run, like one that is preempted.
 *
 * The other samples a thread's processor time, and looks whether it holds the GIL while the
 * interpreter says that it is collecting garbage. Without a GIL, it looks whether the thread is
 * the one that has stopped all others. It also adds up the time in block copies, which an armed
 * watchpoint slows.
 *
 * The sums wait in a map, and go out just before the thread's next event. Its calls cannot have
 * changed since the one before, so user space knows which of them waited. Both programs may run
 * twice for one occasion, in a thread that has also inherited its events.
 */
#include "objects.bpf.h"

/* After the pointer to its holder, the GIL has its conditions and mutexes. */
#define GIL_BYTES 200

static __always_inline struct thread_waits *own_waits(void)
{
	static const struct thread_waits none;
	const __u32 id = bpf_get_current_task_btf()->pid;
	struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, OWN_KEY(id));

	if (!waits && !bpf_map_update_elem(&thread_waits, OWN_KEY(id), &none, BPF_NOEXIST))
		waits = bpf_map_lookup_elem(&thread_waits, OWN_KEY(id));
	if (waits && !waits->is_counted) {
		waits->is_counted = true;
		__sync_fetch_and_add(&own_hit_counts()->waiters, 1);
	}
	return waits;
}

static __always_inline bool is_collecting(void)
{
	return py.collecting && int_at(py.collecting);
}

static __always_inline enum wait_kind kind_of_wait(struct task_struct *task)
{
	const __u64 futex = futex_of((const struct pt_regs *)bpf_task_pt_regs(task));

	if (!task->__state)
		return WAIT_RUNQUEUE;
	return py.gil_holder && futex - py.gil_holder < GIL_BYTES ? WAIT_GIL : WAIT_BLOCKED;
}

SEC("perf_event")
int thread_switched(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_waits *waits =
		control.enabled && has_scheduler_records(task) ? own_waits() : NULL;
	__u64 holder;

	if (!waits)
		return 0;
	settle_waits(waits);
	waits->is_out = true;
	waits->kind = kind_of_wait(task);
	waits->out_ns = task->se.cfs_rq->rq->clock;
	waits->run_delay = task->sched_info.run_delay;
	waits->arrivals = task->sched_info.pcount;
	if (waits->kind != WAIT_GIL)
		return 0;
	holder = word_at(py.gil_holder);
	waits->latest_holder = (struct gil_holder){
		word_at(holder + py.threads.id),
		reference_at(current_frame(holder) + py.layout.frame_code),
		is_collecting(),
	};
	return 0;
}

/* Up to 3.10 the interpreter knows a thread by its pthread_t, and then by its id in its namespace.
 */
static __always_inline bool is_collector(void)
{
	const __u64 state = word_at(is_free_threaded() ? py.stopper : py.gil_holder);
	const __u64 holder = word_at(state + py.threads.id);
	struct bpf_pidns_info ids;

	if (!has_data_stack())
		return holder == thread_pointer(bpf_get_current_task_btf());
	return find_ids(&ids) && holder == ids.pid;
}

SEC("perf_event")
int thread_sampled(struct bpf_perf_event_data *ctx)
{
	const bool collects = is_collecting() && is_collector();
	const bool copies = is_copying(&ctx->regs);
	struct thread_waits *waits = control.enabled && (collects || copies) ? own_waits() : NULL;
	const __u64 now_ns = bpf_ktime_get_ns();
	__u64 ns;

	if (!waits)
		return 0;
	ns = now_ns - waits->sampled_ns < CPU_SAMPLE_NS ? now_ns - waits->sampled_ns
							: CPU_SAMPLE_NS;
	waits->sampled_ns = now_ns;
	if (collects)
		waits->ns[WAIT_GC] += ns;
	if (copies)
		__sync_fetch_and_add(&py.copying_ns, ns);
	return 0;
}

/* User space runs this once, to ask whether the kernel keeps the records that the others need. */
SEC("raw_tp")
int knows_waits(void *ctx)
{
	return has_scheduler_records(bpf_get_current_task_btf());
}
