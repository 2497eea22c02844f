/* The entry of a CUDA call: its arguments and, if it may block, who makes it. */
#pragma once

#include "native.bpf.h"

#define PY_THREADS_MAX 512
#define PY_THREAD_SEARCHES 3

struct cuda_signature cuda_signatures[CUDA_SIGNATURES];

/* Hashes of the callers that user space has been woken for. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, __u8);
} callers SEC(".maps");

/* CUDA is about to read the same, so this may wait for the page. That way is also quicker. */
static __always_inline bool read_argument(__u64 *value, __u64 address)
{
	if (may_sleep)
		return !bpf_copy_from_user(value, sizeof(*value), (const void *)address);
	return !bpf_probe_read_user(value, sizeof(*value), (const void *)address);
}

/* A null pointer is the caller's mistake, which CUDA reports. */
static __always_inline bool read_value(__u64 *value, const struct cuda_source *source,
				       const struct pt_regs *ctx)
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
	return !source->indirect || !*value || read_argument(value, *value + source->offset);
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
	const __u64 instruction = word_at(frame + py.layout.frame_instruction);

	if (!place)
		return 0;
	place->code = code;
	place->position = has_data_stack() ? position_of(instruction, code) : (__s32)instruction;
	place->stamp = PY_CODE_STAMP(word_at(code + py.layout.code_name),
				     word_at(code + py.layout.code_file),
				     int_at(code + py.layout.code_first_line));
	return word_at(frame + py.layout.frame_previous);
}

/* Returns whether the caller is new. Its code may not last, so user space should look at once. */
static __always_inline bool trace_caller(struct cuda_event *event, __u32 tid,
					 const struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 id = has_data_stack() ? tid : thread_pointer(task);
	__u64 frame = py.threads.interpreter ? frame_of_thread(id) : 0;
	__u64 hash = event->returns[0] = word_at(stack_pointer(ctx));
	__u64 bp = frame_pointer(ctx);
	__u8 yes = 1;

	for (int i = 0; i < CUDA_CALLER_DEPTH && frame; i++) {
		frame = read_place(&event->frames[i], frame);
		hash = hash * 31 + event->frames[i].stamp + event->frames[i].position;
	}
	/* cudart keeps frame pointers. Past its frames, these may be anything. */
	for (int i = 1; i < CUDA_CALLER_DEPTH && bp > stack_pointer(ctx); i++) {
		event->returns[i] = word_if_present(bp + sizeof(bp));
		bp = word_if_present(bp);
	}
	return !bpf_map_update_elem(&callers, &hash, &yes, BPF_NOEXIST);
}
