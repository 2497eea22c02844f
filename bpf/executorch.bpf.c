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
	__type(key, __u32);
	__type(value, __u64);
} methods SEC(".maps");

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

/* `callee` is an Operator or a BackendDelegate, or 0 at the method's own beginning. */
VERIFIED_ONCE int name_instruction(struct instruction_name *what, __u64 method, __u64 callee,
				   int is_kernel)
{
	if (!what)
		return 0;
	what->is_delegate = callee && !is_kernel;
	what->chain = word_at(method + METHOD_CHAIN);
	what->position = word_at(method + METHOD_POSITION);
	copy_string(what->method, sizeof(what->method),
		    child_of(word_at(method + METHOD_PLAN), PLAN_NAME));
	copy_string(what->name, sizeof(what->name), child_of(callee, CALLEE_NAME));
	copy_string(what->overload, sizeof(what->overload),
		    is_kernel ? child_of(callee, OPERATOR_OVERLOAD) : 0);
	return 0;
}

static __always_inline void send_name(const struct event *head, const struct pt_regs *ctx,
				      const union cookie *cookie, __u64 method, __u64 callee,
				      bool is_kernel)
{
	struct executorch_event *event = reserve(head, ctx, cookie, sizeof(*event));

	if (!event)
		return;
	event->plan = word_at(method + METHOD_PLAN);
	name_instruction(&event->what, method, callee, is_kernel);
	bpf_ringbuf_submit(event, wakeup_flags(head, is_new(event->plan)));
}

/* For a dump the probe is on the call itself, so that its Span of arguments can be read. */
static __noinline void begin_operator(const struct event *head, const struct pt_regs *ctx,
				      const union cookie *cookie, __u64 method)
{
	const __u64 plan = word_at(method + METHOD_PLAN);
	const __u64 instruction =
		table_in(table_in(plan, PLAN_CHAINS, word_at(method + METHOD_CHAIN)),
			 CHAIN_INSTRUCTIONS, word_at(method + METHOD_POSITION));
	const __u64 call = child_of(instruction, UNION_VALUE);
	const __u8 type = type_of(instruction);
	const bool is_kernel = type == INSTRUCTION_KERNEL;
	__u64 callee;

	if (!call)
		lose_calls(head, 1, LOSS_UNKNOWN);
	if (!call || (!is_kernel && type != INSTRUCTION_DELEGATE))
		return;
	callee = table_in(plan, is_kernel ? PLAN_OPERATORS : PLAN_DELEGATES,
			  number_at(field_of(call, CALL_INDEX)));
	send_name(head, ctx, cookie, method, callee, is_kernel);
	if (!is_dumping(head->tid) || method != dump.method)
		return;
	name_instruction(&dump.next.maker, method, callee, is_kernel);
	dump_expect(child_of(call, CALL_ARGUMENTS), register_argument(ctx, is_kernel ? 2 : 4),
		    stack_pointer(ctx));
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
		bpf_map_update_elem(&methods, &head.tid, &self, BPF_ANY);
		if (cookie.native.entries) /* the user has named this function too */
			send_hit(&head, ctx, &cookie, 0);
		break;
	case READ_METHOD:
		send_name(&head, ctx, &cookie, self, 0, false);
		dump_begin(head.tid, self, stack_pointer(ctx));
		break;
	case READ_OPERATOR:
		method = bpf_map_lookup_elem(&methods, &head.tid);
		if (method)
			begin_operator(&head, ctx, &cookie, *method);
		break;
	default:
		send_hit(&head, ctx, &cookie, return_value(ctx));
		if (!is_dumping(head.tid))
			break;
		if (cookie.native.reading == READ_OPERATOR_END)
			dump_operator(stack_pointer(ctx));
		else
			dump_end(stack_pointer(ctx), return_value(ctx));
	}
	count_time_since(head.time_ns);
	return 0;
}
