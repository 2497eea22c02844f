/*
 * Native functions and CUDA calls: report which site was hit, and the stack pointer to pair by.
 *
 * A launch passes here twice, and every call of a helper shows in its cost. So return probes have
 * a program of their own that asks for less.
 */
#include "cuda.bpf.h"
#include "llama.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void send_launch(const struct event *head, const struct pt_regs *ctx,
					const union cookie *cookie,
					const struct cuda_signature *signature)
{
	struct cuda_event *event;
	__u64 stream;

	if (!read_value(&stream, &signature->sources[CUDA_STREAM], ctx)) {
		lose_hit(head, cookie);
		return;
	}
	event = reserve(head, ctx, cookie,
			__builtin_offsetof(struct cuda_event, values[CUDA_STREAM + 1]));
	if (event) {
		event->values[CUDA_STREAM] = stream;
		bpf_ringbuf_submit(event, wakeup_flags(head, false));
	}
}

/*
 * A record that is reserved holds up all that come after it, so the arguments, whose reading may
 * sleep, come first. The caller's frames would not fit on the stack, and sleep only for a page that
 * the kernel is moving.
 */
static __noinline void send_cuda_call(const struct event *head, const struct pt_regs *ctx,
				      const union cookie *cookie,
				      const struct cuda_signature *signature)
{
	struct cuda_event *event;
	__u64 values[CUDA_VALUES];

	for (int i = 0; i < CUDA_VALUES; i++) {
		if (!read_value(&values[i], &signature->sources[i], ctx)) {
			lose_hit(head, cookie);
			return;
		}
	}
	event = reserve(head, ctx, cookie, sizeof(*event));
	if (!event)
		return;
	__builtin_memcpy(event->values, values, sizeof(values));
	__builtin_memset(event->returns, 0, sizeof(event->returns));
	__builtin_memset(event->frames, 0, sizeof(event->frames));
	bpf_ringbuf_submit(event, wakeup_flags(head, signature->has_caller &&
							     trace_caller(event, head->tid, ctx)));
}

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
		send_hit(&head, ctx, &cookie, return_value(ctx));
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
