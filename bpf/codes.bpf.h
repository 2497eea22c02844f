/* The code objects that have been introduced to user space, and what to say of a call of one. */
#pragma once

#include "arguments.bpf.h"

#define WAKEUP_INTERVAL_NS 1000000

struct code {
	__u32 serial;
	__u32 frame_size;
	__u8 verdict;
	bool wrapper;
	bool callee;	     /* it has been introduced as one */
	bool may_be_request; /* by its name */
	bool has_self;
	bool self_in_cell;
	bool self_in_tuple; /* def wrapper(*args) */
	__u16 self_slot;
};

struct call {
	__u64 frame;
	__u64 place; /* see py_event */
	__u64 code;
	__u64 function; /* 0 if unknown */
	__u64 direct;	/* a pipeline may have made it */
};

__u32 last_serial __weak;
__u64 last_wakeup_ns __weak;

/* An evicted entry is only introduced again, under a new serial. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, __u64);
	__type(value, struct code);
} codes SEC(".maps") __weak;

/* For news that comes in bursts: whether it has been long enough to wake user space again. */
static __always_inline bool may_wake(const struct event *head)
{
	if (head->time_ns - last_wakeup_ns <= WAKEUP_INTERVAL_NS)
		return false;
	last_wakeup_ns = head->time_ns;
	return true;
}

/* An exec frees every object without a word, so an object's key changes with it. */
static __always_inline __u64 key_of(__u64 object)
{
	return object ^ (bpf_get_current_task_btf()->self_exec_id + (py.epoch << 6)) << 48;
}

static __always_inline struct code *find_code(__u64 object)
{
	const __u64 key = key_of(object);
	struct code *code = bpf_map_lookup_elem(&codes, &key);
	__u64 answer;

	if (code && code->verdict != PY_MUTE) {
		answer = py.verdicts[code->serial % PY_VERDICT_SLOTS];
		if (answer >> 32 == code->serial)
			code->verdict = answer;
	}
	return code;
}

static __always_inline void copy_handlers(struct py_code_event *event)
{
	__u64 table = word_at(event->address + py.layout.code_handlers), size;

	event->handlers_size = 0;
	event->has_handlers = !py.layout.code_handlers;
	if (event->has_handlers || !READ(size, table + py.layout.object_size) ||
	    size > PY_HANDLERS_MAX)
		return;
	event->handlers_size = size;
	event->has_handlers = read_target(event->handlers, size, table + py.layout.bytes_data);
}

static __always_inline void locate_self(struct code *code, __u64 object, __u32 flags)
{
	__u64 kinds;
	int cell;

	if (!int_at(object + py.layout.code_argcount)) {
		if (!(flags & PY_CO_VARARGS))
			return;
		code->self_slot = int_at(object + py.layout.code_kwonlyargcount);
		code->self_in_tuple = true;
	}
	code->has_self = true;
	if (py.layout.code_local_kinds) {
		kinds = word_at(object + py.layout.code_local_kinds) + py.layout.bytes_data;
		code->self_in_cell = word_at(kinds + code->self_slot) & PY_LOCAL_CELL;
		return;
	}
	cell = cell_of(object, code->self_slot);
	code->self_in_cell = cell >= 0;
	if (cell >= 0)
		code->self_slot = cell;
}

/* On 3.10 only the function or the generator knows it, and only until it is renamed. */
static __always_inline __u64 qualname_of(const struct call *call, __u64 name)
{
	__u64 generator;

	if (py.layout.code_qualname)
		return word_at(call->code + py.layout.code_qualname);
	generator = word_at(call->frame + py.layout.frame_generator);
	if (generator && word_at(generator + py.layout.generator_name) == name)
		return word_at(generator + py.layout.generator_qualname);
	if (call->function && word_at(call->function + py.layout.function_name) == name)
		return word_at(call->function + py.layout.function_qualname);
	return name;
}

/* Fills in `code`, and tells user space. Returns whether it could. */
VERIFIED_ONCE int introduce(struct code *code, const struct event *head, const struct call *call)
{
	struct py_code_event *event;
	__u32 flags;
	__u64 name;

	if (!code || !head || !call || !READ(flags, call->code + py.layout.code_flags))
		return false;
	name = word_at(call->code + py.layout.code_name);
	code->callee = call->direct;
	if (!(flags & PY_CO_OPTIMIZED)) {
		code->verdict = PY_MUTE;
		return true;
	}
	event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);
	if (!event)
		return false;
	if (!code->serial) {
		code->serial = __sync_add_and_fetch(&last_serial, 1);
		code->frame_size = has_data_stack() ? frame_size(call->code) : 0;
		code->wrapper =
			call->function && word_at(call->function + py.layout.function_name) != name;
		code->may_be_request = matching_names(name, py.request_names);
		locate_self(code, call->code, flags);
	}
	event->head = *head;
	event->head.type = EVENT_PY_CODE;
	event->address = call->code;
	event->globals = call->function ? word_at(call->function + py.layout.function_globals)
					: word_at(call->frame + py.layout.frame_globals);
	event->serial = code->serial;
	event->flags = flags;
	event->wrapper = code->wrapper;
	event->callee = call->direct;
	event->module_width =
		copy_any_str(event->module, sizeof(event->module), module_name(event->globals));
	event->qualname_width =
		copy_any_str(event->qualname, sizeof(event->qualname), qualname_of(call, name));
	copy_handlers(event);

	bpf_ringbuf_submit(event, wakeup_flags(head, may_wake(head)));
	return true;
}

/* Copies what is `known` of the call's code, if anything, to `code`, and adds what is missing. */
static __always_inline bool complete_code(struct code *code, const struct code *known,
					  const struct event *head, const struct call *call)
{
	struct code *kept;
	__u64 key;

	if (known)
		*code = *known;
	else
		__builtin_memset(code, 0, sizeof(*code));
	if (known && (known->callee || !call->direct))
		return true;
	if (!introduce(code, head, call))
		return false;
	key = key_of(call->code);
	/* Another thread may be reading the entry, so it is never replaced. */
	kept = bpf_map_lookup_elem(&codes, &key);
	if (!kept)
		bpf_map_update_elem(&codes, &key, code, BPF_NOEXIST);
	else if (kept->serial == code->serial)
		kept->callee |= code->callee;
	return true;
}

/* A frame that is being cleared has `spent` its tuple, whose first item is then a free list's. */
static __always_inline bool read_self(struct py_event *event, const struct code *code, bool spent)
{
	__u64 self, items;

	if (!code->has_self || (spent && code->self_in_tuple))
		return true;
	if (!READ(self, event->frame + py.layout.frame_locals + code->self_slot * sizeof(self)))
		return false;
	self = PY_UNTAG(self);
	if (code->self_in_cell && !READ(self, self + py.layout.cell_value))
		return false;
	if (code->self_in_tuple) {
		if (!READ(items, self + py.layout.object_size))
			return false;
		if (!items)
			return true;
		if (!READ(self, self + py.layout.tuple_items))
			return false;
	}
	event->self = self;
	event->self_type = word_at(self + py.layout.object_type);
	event->self_type_version = int_at(event->self_type + py.layout.type_version);
	return true;
}

/* Fills in what an entry has beyond the other steps. */
static __always_inline bool describe_call(struct py_event *event, const struct code *code,
					  const struct call *call, bool spent)
{
	event->place = call->place;
	event->callees_place = call->frame + code->frame_size;
	event->code_address = call->code;
	event->function = event->innermost = call->function;
	for (int i = 0; call->function && i < PY_CLOSURE_DEPTH; i++) {
		const __u64 wrapped = wrapped_by(event->innermost);

		if (!wrapped)
			break;
		event->innermost = wrapped;
	}
	if (code->wrapper && call->function)
		copy_str(event->alias, sizeof(event->alias),
			 word_at(call->function + py.layout.function_name));
	return read_self(event, code, spent);
}
