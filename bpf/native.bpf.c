/* Native functions and CUDA calls: report which site was hit, and the stack pointer to pair by. */
#include "emit.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("uprobe")
int native_site(struct pt_regs *ctx)
{
	struct native_event event;
	union cookie cookie;

	if (!take_hit(ctx, &cookie) || !begin_event(&event.head, EVENT_NATIVE))
		return 0;
	event.sp = ctx->sp;
	event.site = cookie.native.site;
	event.flags = ctx->flags;
	send_event(&event.head, sizeof(event), false);
	return 0;
}
