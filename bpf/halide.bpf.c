/* Halide: the sizes of allocations, and its profiler's figures just before they change. */
#include "native.bpf.h"

#define EXPORTS_DEPTH_MAX 32

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * The event that a thread is filling in. The stack has no room for it, and a thread that sleeps for
 * a page may wake on another CPU.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, __u32);
	__type(value, struct profile_event);
} drafts SEC(".maps");

struct profile_reader;

static __always_inline bool profile_read(struct profile_reader *reader, void *out, __u32 size,
					 __u64 address)
{
	return read_target(out, size, address);
}

/* The first read brings in the page, which Halide itself may never have touched. */
static __always_inline bool profile_name(struct profile_reader *reader, char *out, __u64 address)
{
	return read_target(out, 1, address) &&
	       bpf_probe_read_user_str(out, PROFILE_NAME_MAX, (const void *)address) > 1;
}

#include "halide_profile.h"

static __always_inline bool send_record(struct profile_event *event)
{
	return !bpf_ringbuf_output(&ring, event, sizeof(*event), wakeup_flags(&event->head, false));
}

#define RUN_FIELD(run, member) word_at((run) + __builtin_offsetof(struct halide_run_stats, member))
#define FUNC_FIELD(funcs, index, member)                                                           \
	word_at((funcs) + (index) * sizeof(struct halide_func_stats) +                             \
		__builtin_offsetof(struct halide_func_stats, member))

/* `run_funcs` are those of the run that is ending, or 0. */
VERIFIED_ONCE int send_func(struct profile_event *event, __u64 funcs, __u64 index, __u64 run_funcs)
{
	if (!event)
		return false;
	if (run_funcs) {
		event->run.memory = FUNC_FIELD(run_funcs, index, memory_peak);
		event->run.stack = FUNC_FIELD(run_funcs, index, stack_peak);
	}
	return profile_func(NULL, funcs, index, &event->record) && send_record(event);
}

/* Returns the next one. On failure it empties the record's name. */
VERIFIED_ONCE __u64 send_pipeline(struct profile_event *event, __u64 pipeline, __u32 layout,
				  __u64 run_funcs)
{
	struct profile_links links = { 0 };
	bool good;

	if (!event)
		return 0;
	good = profile_pipeline(NULL, pipeline, layout, &event->record, &links) &&
	       links.count <= PROFILE_FUNCS_MAX && send_record(event);
	for (__u32 i = 0; good && i < PROFILE_FUNCS_MAX && i < links.count; i++)
		good = send_func(event, links.funcs, i, run_funcs);
	if (!good)
		event->record.pipeline[0] = '\0';
	return good ? links.next : 0;
}

/* A blank event, or NULL. */
static __always_inline struct profile_event *begin_draft(const struct event *head)
{
	static const struct profile_event blank;
	struct profile_event *event;

	bpf_map_update_elem(&drafts, &head->tid, &blank, BPF_ANY);
	event = bpf_map_lookup_elem(&drafts, &head->tid);
	if (!event) {
		lose_event(head);
		return NULL;
	}
	event->head = *head;
	event->head.type = EVENT_PROFILE;
	return event;
}

/* If the record has no name by now, some figures could not be sent, and user space is told. */
static __always_inline void end_draft(const struct event *head, struct profile_event *event)
{
	if (!event->record.pipeline[0] && !send_record(event))
		lose_event(head);
	bpf_map_delete_elem(&drafts, &head->tid);
}

static __noinline void send_profile(const struct event *head, __u64 state)
{
	const __u32 layout = state ? profile_layout(NULL, state) : PROFILE_UNKNOWN;
	__u64 pipeline = layout ? profile_list(NULL, state, layout) : 0;
	struct profile_event *event = layout && !pipeline ? NULL : begin_draft(head);

	if (!event)
		return;
	for (int i = 0; i < PROFILE_PIPELINES_MAX && pipeline; i++)
		pipeline = send_pipeline(event, pipeline, layout, 0);
	if (pipeline)
		event->record.pipeline[0] = '\0';
	end_draft(head, event);
}

/* Halide does not count a query of bounds. */
static __noinline void send_run(const struct event *head, __u64 run)
{
	const __u64 pipeline = RUN_FIELD(run, pipeline);
	struct profile_event *event;

	if (!(__u32)RUN_FIELD(run, is_counted))
		return;
	event = begin_draft(head);
	if (!event)
		return;
	event->is_run = true;
	event->run.memory = RUN_FIELD(run, memory_peak);
	if (profile_fits(NULL, pipeline))
		send_pipeline(event, pipeline, PROFILE_OF_19_TO_21, RUN_FIELD(run, funcs));
	end_draft(head, event);
}

/* Orders a std::string of libstdc++ against the name of one of two functions, as strcmp does. */
VERIFIED_ONCE int compare_name(__u64 string, int to_getter)
{
	const char getter[] = "halide_profiler_get_state", reset[32] = "halide_profiler_reset";
	char text[sizeof(getter)] = { 0 };
	__u64 size = word_at(string + sizeof(__u64));

	if (size > sizeof(text))
		size = sizeof(text);
	bpf_probe_read_user(text, size, (const void *)word_at(string));
	for (int i = 0; i < (int)sizeof(text); i++) {
		const char wanted = to_getter ? getter[i] : reset[i];

		if (text[i] != wanted)
			return text[i] - wanted;
	}
	return 0;
}

/*
 * The JIT's runtime is in no file. A JITModule begins with a pointer to a reference count and a
 * std::map of its exports, and that of the runtime has the function that returns the state.
 */
static __noinline __u64 find_state_getter(__u64 module)
{
	enum {
		ROOT = 24,
		LEFT = 16,
		RIGHT = 24,
		KEY = 32,
		VALUE = 64
	};
	__u64 node = word_at(word_at(module) + ROOT);

	for (int i = 0; i < EXPORTS_DEPTH_MAX && node; i++) {
		const int order = compare_name(node + KEY, true);

		if (!order)
			return word_at(node + VALUE);
		node = word_at(node + (order > 0 ? LEFT : RIGHT));
	}
	return 0;
}

/* The JIT looks the reset up after each run, in one module after another. */
static __always_inline void send_jit_profile(const struct event *head, const struct pt_regs *ctx)
{
	const __u64 getter = compare_name(register_argument(ctx, 2), false)
				     ? 0
				     : find_state_getter(register_argument(ctx, 1));
	__u8 code[ADDRESS_GETTER_BYTES];

	if (getter)
		send_profile(head, READ(code, getter) ? address_returned_by(code, getter) : 0);
}

SEC("uprobe")
int halide_site(struct pt_regs *ctx)
{
	union cookie cookie;
	struct event head;

	if (!begin_native(ctx, &cookie, &head))
		return 0;
	send_hit(&head, ctx, &cookie, register_argument(ctx, 2));
	if (cookie.native.reading == READ_PROFILE)
		send_profile(&head, register_argument(ctx, 1));
	else if (cookie.native.reading == READ_JIT_PROFILE)
		send_jit_profile(&head, ctx);
	else if (cookie.native.reading == READ_PROFILED_RUN)
		send_run(&head, register_argument(ctx, 2));
	else
		return 0;
	count_time_since(head.time_ns);
	return 0;
}
