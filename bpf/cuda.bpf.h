/* The entry of a CUDA call: its arguments and, if it may block, who makes it. Kernels' names. */
#pragma once

#include "native.bpf.h"

#define PY_THREADS_MAX 512
#define PY_THREAD_SEARCHES 3
#define BATCH_CHUNK 256 /* a batch may have so many chunks, of so many copies */

struct cuda_signature cuda_signatures[CUDA_SIGNATURES];

/* Hashes of the callers, and handles of the kernels, that user space has been told of. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, __u8);
} callers SEC(".maps");

struct lookup {
	__u64 result, name;
};

/* The look-ups of kernels that are under way, by thread. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, __u32);
	__type(value, struct lookup);
} lookups SEC(".maps");

__u64 open_lookups;

/* CUDA is about to read the same, so this may wait for the page. That way is also quicker. */
static __always_inline bool read_bytes(void *out, __u32 size, __u64 address)
{
	if (may_sleep)
		return !bpf_copy_from_user(out, size, (const void *)address);
	return !bpf_probe_read_user(out, size, (const void *)address);
}

static __always_inline bool read_argument(__u64 *value, __u64 address)
{
	return read_bytes(value, sizeof(*value), address);
}

/* A null pointer is the caller's mistake, which CUDA reports. */
static __always_inline bool read_value(__u64 *value, const struct cuda_source *source,
				       const struct pt_regs *ctx, bool follows)
{
	const __u64 word = source->word;

	*value = 0;
	if (word > REGISTER_ARGUMENTS) {
		if (!read_argument(value,
				   stack_pointer(ctx) + (word - REGISTER_ARGUMENTS) * sizeof(word)))
			return false;
	} else if (word) {
		*value = register_argument(ctx, word);
	}
	return !follows || !source->indirect || !*value ||
	       read_argument(value, *value + source->offset);
}

/* The bytes of up to BATCH_CHUNK copies. Where a copy has a height and a depth, they follow. */
VERIFIED_ONCE __u64 sum_chunk(__u64 address, __u64 count, __u64 stride)
{
	__u64 sum = 0;

	for (__u64 i = 0; i < BATCH_CHUNK && i < count; i++, address += stride) {
		const __u64 width = word_at(address);

		if (stride == sizeof(width))
			sum += width;
		else
			sum += width * word_at(address + 8) * word_at(address + 16);
	}
	return sum;
}

VERIFIED_ONCE __u64 sum_batch(__u64 address, __u64 count, __u64 stride)
{
	__u64 sum = 0;

	for (__u64 done = 0; done < count && done < (__u64)BATCH_CHUNK * BATCH_CHUNK;
	     done += BATCH_CHUNK)
		sum += sum_chunk(address + done * stride, count - done, stride);
	return sum;
}

/*
 * PyTorch and ctypes let go of the GIL before they wait, so its holder is not the one to ask. The
 * state of a thread that has yet to start may bear its creator's id, but has no frame.
 */
VERIFIED_ONCE __u64 search_threads(__u64 id)
{
	__u64 state = word_at(word_at(py.threads.interpreter) + py.threads.first);

	for (int i = 0; i < PY_THREADS_MAX && state; i++) {
		const __u64 frame = word_at(state + py.threads.id) == id ? current_frame(state) : 0;

		if (frame)
			return frame;
		state = word_at(state + py.threads.next);
	}
	return 0;
}

/* A thread that ends meanwhile takes its link in the list with it. */
static __always_inline __u64 frame_of_thread(__u64 id)
{
	__u64 frame = 0;

	for (int i = 0; i < PY_THREAD_SEARCHES && !frame; i++)
		frame = search_threads(id);
	return frame;
}

/* For an address that may be anything, and so must not make the kernel fetch a page. */
static __always_inline __u64 word_if_present(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* Returns the frame's caller. */
VERIFIED_ONCE __u64 read_place(struct py_place *place, __u64 frame)
{
	const __u64 code = reference_at(frame + py.layout.frame_code);

	if (!place)
		return 0;
	place->code = code;
	place->position = has_data_stack() ? position_in(frame, code)
					   : (__s32)int_at(frame + py.layout.frame_instruction);
	place->stamp = PY_CODE_STAMP(word_at(code + py.layout.code_name),
				     word_at(code + py.layout.code_file),
				     int_at(code + py.layout.code_first_line));
	return word_at(frame + py.layout.frame_previous);
}

/* cudart keeps frame pointers. Past its frames, these may be anything. */
static __always_inline void trace_returns(struct cuda_event *event, const struct pt_regs *ctx)
{
	__u64 bp = frame_pointer(ctx);

	__builtin_memset(event->returns, 0, sizeof(event->returns));
	event->returns[0] = word_at(stack_pointer(ctx));
	for (int i = 1; i < CUDA_CALLER_DEPTH && bp > stack_pointer(ctx); i++) {
		event->returns[i] = word_if_present(bp + sizeof(bp));
		bp = word_if_present(bp);
	}
}

/* Returns whether the caller is new. Its code may not last, so user space should look at once. */
static __always_inline bool trace_caller(struct cuda_event *event, __u32 tid,
					 const struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 id = has_data_stack() ? tid : thread_pointer(task);
	__u64 frame = py.threads.interpreter ? frame_of_thread(id) : 0;
	__u64 hash;
	__u8 yes = 1;

	trace_returns(event, ctx);
	hash = event->returns[0];
	for (int i = 0; i < CUDA_CALLER_DEPTH && frame; i++) {
		frame = read_place(&event->frames[i], frame);
		hash = hash * 31 + event->frames[i].stamp + event->frames[i].position;
	}
	return !bpf_map_update_elem(&callers, OWN_KEY(hash), &yes, BPF_NOEXIST);
}

/* A kernel's first launch says where it comes from. */
static __noinline void send_first_launch(const struct event *head, const struct pt_regs *ctx,
					 const union cookie *cookie,
					 const struct cuda_launch *launch, __u64 handle)
{
	struct cuda_event *event =
		reserve(head, ctx, cookie, __builtin_offsetof(struct cuda_event, frames));
	__u8 yes = 1;

	if (!event)
		return;
	event->launch = *launch;
	trace_returns(event, ctx);
	bpf_map_update_elem(&callers, OWN_KEY(handle), &yes, BPF_ANY);
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
}

/* One read of memory gets all the arguments that are not in registers. */
static __noinline void send_launch(const struct event *head, const struct pt_regs *ctx,
				   const union cookie *cookie,
				   const struct cuda_signature *signature)
{
	const struct cuda_source *stream = &signature->sources[CUDA_STREAM];
	struct cuda_launch launch = { 0 };
	struct cuda_event *event;
	bool has_all = true;
	__u64 handle;

#pragma unroll
	for (int i = 0; i < REGISTER_ARGUMENTS; i++)
		launch.registers[i] = register_argument(ctx, i + 1);
	if (stream->indirect && launch.registers[0])
		has_all = read_bytes(launch.rest, sizeof(launch.rest), launch.registers[0]);
	else if (stream->word > REGISTER_ARGUMENTS)
		has_all = read_bytes(launch.rest, 3 * sizeof(handle),
				     stack_pointer(ctx) + sizeof(handle));
	if (!has_all) {
		lose_hit(head, cookie);
		return;
	}
	handle = register_argument(ctx, signature->sources[CUDA_FUNCTION].word);
	if (!bpf_map_lookup_elem(&callers, OWN_KEY(handle))) {
		send_first_launch(head, ctx, cookie, &launch, handle);
		return;
	}
	event = reserve(head, ctx, cookie, __builtin_offsetof(struct cuda_event, returns[1]));
	if (!event)
		return;
	event->launch = launch;
	event->returns[0] = 0;
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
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
	__u64 values[CUDA_FUNCTION];

	for (int i = 0; i < CUDA_FUNCTION; i++) {
		if (!read_value(&values[i], &signature->sources[i], ctx, !signature->stride)) {
			lose_hit(head, cookie);
			return;
		}
	}
	if (signature->stride) {
		if (values[CUDA_COUNT] > (__u64)BATCH_CHUNK * BATCH_CHUNK) {
			lose_hit(head, cookie);
			return;
		}
		values[CUDA_SIZE] =
			sum_batch(values[CUDA_SIZE] + signature->sources[CUDA_SIZE].offset,
				  values[CUDA_COUNT], signature->stride);
		values[CUDA_HEIGHT] = values[CUDA_DEPTH] = 1;
	}
	if (signature->is_lookup &&
	    !bpf_map_update_elem(&lookups, &head->tid,
				 &(struct lookup){ values[CUDA_RESULT], values[CUDA_NAME] },
				 BPF_NOEXIST))
		__sync_fetch_and_add(&open_lookups, 1);
	event = reserve(head, ctx, cookie, sizeof(*event));
	if (!event)
		return;
	__builtin_memcpy(event->values, values, sizeof(values));
	__builtin_memset(event->returns, 0, sizeof(event->returns));
	__builtin_memset(event->frames, 0, sizeof(event->frames));
	bpf_ringbuf_submit(event, wakeup_flags(head, signature->has_caller &&
							     trace_caller(event, head->tid, ctx)));
}

/* A thread's next hit after the entry of a look-up is its exit. A name that is lost costs no call.
 */
static __noinline void end_lookup(const struct event *head, __u32 status)
{
	const struct lookup *open = bpf_map_lookup_elem(&lookups, &head->tid);
	struct cuda_kernel_event *event;
	struct lookup lookup;
	__u64 handle;

	if (!open)
		return;
	lookup = *open;
	bpf_map_delete_elem(&lookups, &head->tid);
	__sync_fetch_and_add(&open_lookups, -1);
	if (status || !read_argument(&handle, lookup.result))
		return;
	event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);
	if (!event)
		return;
	event->head = *head;
	event->head.type = EVENT_CUDA_KERNEL;
	event->handle = handle;
	bpf_probe_read_user_str(event->name, sizeof(event->name), (const void *)lookup.name);
	bpf_ringbuf_submit(event, wakeup_flags(head, false));
}

/* For any site but the entry of a CUDA call. */
static __always_inline void send_hit_or_exit(const struct event *head, const struct pt_regs *ctx,
					     const union cookie *cookie)
{
	if (open_lookups)
		end_lookup(head, return_value(ctx));
	send_hit(head, ctx, cookie, return_value(ctx));
}
