/*
 * Native functions and CUDA calls: report which site was hit, and the stack pointer to pair by.
 *
 * A launch passes here twice, and every call of a helper shows in its cost. So return probes have
 * a program of their own that asks for less.
 */
#include "cuda.bpf.h"
#include "llama.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("uprobe")
int native_site(struct pt_regs *ctx)
{
	const struct cuda_signature *signature;
	union cookie cookie;
	struct event head;

	if (!begin_native(ctx, &cookie, &head))
		return 0;
	signature = &cuda_signatures[cookie.native.signature];
	if (cookie.native.reading)
		send_llama_call(&head, ctx, &cookie);
	else if (!cookie.native.signature)
		send_hit_or_exit(&head, ctx, &cookie);
	else if (signature->is_launch)
		send_launch(&head, ctx, &cookie, signature);
	else
		send_cuda_call(&head, ctx, &cookie, signature);
	return 0;
}

SEC("uprobe")
int native_return(struct pt_regs *ctx)
{
	struct event head;

	if (!control.enabled)
		return 0;
	count_hit(HIT_RETURN, WORK_EVENT);
	if (begin_event(&head, EVENT_NATIVE))
		send_hit(&head, ctx, &(union cookie){ .native.site = NATIVE_SITE_RETURN },
			 return_value(ctx));
	return 0;
}
