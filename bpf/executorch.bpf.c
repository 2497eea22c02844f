/*
 * ExecuTorch: names each method and operator as it begins, from the program that it belongs to.
 * That is done here, since a program may be unloaded before user space could look.
 */
#include "dump.bpf.h"

#define WAKEUPS_MAX 16

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The Method whose instruction each thread is in. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u64);
} methods SEC(".maps");

/* An instruction. Another program can come to its address only by a later load. */
struct place {
	__u64 loads;
	__u64 plan;
	__u32 chain;
	__u32 position;
};

/* Where an instruction's names lie in its program. */
struct names {
	struct string method, name, overload;
	__u64 is_delegate;
};

/* Finding them takes some fifty reads of the target, which cost several times the probe's trap. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, struct place);
	__type(value, struct names);
} kept_names SEC(".maps");

static __u64 loads;
static __u64 latest_plan;
static __u32 wakeups;

/* User space looks for the file of a new program, which may not stay open for long. */
static __always_inline bool is_new(__u64 plan)
{
	if (plan == latest_plan || wakeups >= WAKEUPS_MAX)
		return false;
	latest_plan = plan;
	wakeups++;
	return true;
}

static __always_inline struct place place_of(__u64 method)
{
	__u64 words[METHOD_PLAN / sizeof(__u64) + 1];

	READ(words, method);
	return (struct place){ loads, words[METHOD_PLAN / sizeof(__u64)],
			       words[METHOD_CHAIN / sizeof(__u64)],
			       words[METHOD_POSITION / sizeof(__u64)] };
}

static __always_inline __u64 instruction_at(const struct place *place)
{
	return table_in(table_in(place->plan, PLAN_CHAINS, place->chain), CHAIN_INSTRUCTIONS,
			place->position);
}

/* False unless the instruction is a kernel's or a delegate's. */
static __always_inline bool find_names(struct names *names, const struct event *head,
				       const struct place *place)
{
	const __u64 instruction = instruction_at(place);
	const __u64 call = child_of(instruction, UNION_VALUE);
	const __u8 type = type_of(instruction);
	const bool is_kernel = type == INSTRUCTION_KERNEL;
	__u64 callee;

	if (!call)
		lose_calls(head, 1, LOSS_UNKNOWN);
	if (!call || (!is_kernel && type != INSTRUCTION_DELEGATE))
		return false;
	callee = table_in(place->plan, is_kernel ? PLAN_OPERATORS : PLAN_DELEGATES,
			  number_at(field_of(call, CALL_INDEX)));
	names->method = string_in(place->plan, PLAN_NAME);
	names->name = string_in(callee, CALLEE_NAME);
	names->overload = string_in(is_kernel ? callee : 0, OPERATOR_OVERLOAD);
	names->is_delegate = !is_kernel;
	return true;
}

static __always_inline void copy_names(struct instruction_name *what, const struct place *place,
				       const struct names *names)
{
	what->is_delegate = names->is_delegate;
	what->chain = place->chain;
	what->position = place->position;
	copy_string(what->method, sizeof(what->method), names->method);
	copy_string(what->name, sizeof(what->name), names->name);
	copy_string(what->overload, sizeof(what->overload), names->overload);
}

static __always_inline void send_names(const struct event *head, const struct pt_regs *ctx,
				       const union cookie *cookie, const struct place *place,
				       const struct names *names)
{
	struct executorch_event *event = reserve(head, ctx, cookie, sizeof(*event));

	if (!event)
		return;
	event->plan = place->plan;
	copy_names(&event->what, place, names);
	bpf_ringbuf_submit(event, wakeup_flags(head, is_new(place->plan)));
}

static __noinline void begin_method(const struct event *head, const struct pt_regs *ctx,
				    const union cookie *cookie, __u64 method)
{
	const struct place place = place_of(method);
	const struct names names = { string_in(place.plan, PLAN_NAME) };

	send_names(head, ctx, cookie, &place, &names);
}

/* For a dump the probe is on the call itself, so that its Span of arguments can be read. */
static __noinline void begin_operator(const struct event *head, const struct pt_regs *ctx,
				      const union cookie *cookie, __u64 method)
{
	const struct place place = place_of(method);
	const bool keeps = cookie->native.reading == READ_KEPT_OPERATOR;
	const struct names *kept = keeps ? bpf_map_lookup_elem(&kept_names, &place) : NULL;
	struct names names;

	if (kept)
		names = *kept;
	else if (!find_names(&names, head, &place))
		return;
	else if (keeps && names.name.bytes)
		bpf_map_update_elem(&kept_names, &place, &names, BPF_ANY);
	send_names(head, ctx, cookie, &place, &names);
	if (!is_dumping(head->tid) || method != dump.method)
		return;
	copy_names(&dump.next.maker, &place, &names);
	dump_expect(child_of(child_of(instruction_at(&place), UNION_VALUE), CALL_ARGUMENTS),
		    register_argument(ctx, names.is_delegate ? 4 : 2), stack_pointer(ctx));
}

static __always_inline void begin_xnnpack_operator(const struct event *head,
						   const struct pt_regs *ctx,
						   const union cookie *cookie)
{
	struct xnnpack_event *event = reserve(head, ctx, cookie, sizeof(*event));

	if (!event)
		return;
	event->call.value = register_argument(ctx, 2);
	READ(event->op, register_argument(ctx, 1));
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
}

/* An update costs several times what a look-up does. */
static __always_inline void note_method(__u32 tid, __u64 method)
{
	__u64 *noted = bpf_map_lookup_elem(&methods, OWN_KEY(tid));

	if (noted)
		*noted = method;
	else
		bpf_map_update_elem(&methods, OWN_KEY(tid), &method, BPF_ANY);
}

SEC("uprobe")
int executorch_site(struct pt_regs *ctx)
{
	const __u64 self = register_argument(ctx, 1), *method;
	union cookie cookie;
	struct event head;

	if (!begin_native(ctx, &cookie, &head))
		return 0;
	switch (cookie.native.reading) {
	case READ_INSTRUCTION:
	case READ_LOAD:
		if (cookie.native.reading == READ_LOAD)
			__sync_fetch_and_add(&loads, 1);
		else
			note_method(head.tid, self);
		if (cookie.native.entries) /* the user has named this function too */
			send_hit(&head, ctx, &cookie, 0);
		return 0;
	case READ_XNNPACK_OPERATOR:
		begin_xnnpack_operator(&head, ctx, &cookie);
		return 0;
	case READ_METHOD:
		begin_method(&head, ctx, &cookie, self);
		dump_begin(head.tid, self, stack_pointer(ctx));
		break;
	case READ_OPERATOR:
	case READ_KEPT_OPERATOR:
		method = bpf_map_lookup_elem(&methods, OWN_KEY(head.tid));
		if (method)
			begin_operator(&head, ctx, &cookie, *method);
		break;
	default:
		send_hit(&head, ctx, &cookie, return_value(ctx));
		if (!is_dumping(head.tid))
			return 0;
		if (cookie.native.reading == READ_OPERATOR_END)
			dump_operator(stack_pointer(ctx));
		else
			dump_end(stack_pointer(ctx), return_value(ctx));
	}
	count_time_since(head.time_ns);
	return 0;
}
