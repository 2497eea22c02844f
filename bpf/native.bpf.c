/* Native functions and CUDA calls: report which site was hit, and the stack pointer to pair by. */
#include "unnamed.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __noinline void name_python_caller(const struct event *head)
{
	struct py_event event;

	__builtin_memset(&event, 0, sizeof(event));
	event.head = *head;
	name_call(&event, 0);
}

SEC("uprobe")
int native_site(struct pt_regs *ctx)
{
	struct native_event event;
	union cookie cookie;

	if (!take_hit(ctx, &cookie, false) || !begin_event(&event.head, EVENT_NATIVE))
		return 0;
	if (py.gil_holder)
		name_python_caller(&event.head);
	event.sp = ctx->sp;
	event.site = cookie.native.site;
	event.flags = ctx->flags;
	send_event(&event.head, sizeof(event), false);
	return 0;
}
