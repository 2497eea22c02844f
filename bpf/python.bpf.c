/*
 * Python calls, seen from the interpreter's own opcode handlers.
 *
 * A frame starts in RESUME and ends in a RETURN, a YIELD or an unwinding. Each of those handlers
 * begins by storing the instruction pointer in the frame, so user space can tell from the machine
 * code where the frame pointer lives, and passes that in the cookie. Compilers merge the handlers'
 * tails; the opcode that the frame points at has the last word on what a hit means.
 *
 * Every call of every function comes through here. The path that must be short is the one for a
 * muted code object: two reads and one lookup.
 */
#include "emit.bpf.h"

#define WAKEUP_INTERVAL_NS 1000000

const volatile bool may_sleep;
struct py_probe_layout py_layout;
__u64 py_verdicts[PY_VERDICT_SLOTS];

static __u32 last_serial;
static __u64 last_wakeup_ns;

struct code {
	__u32 serial;
	__u8 verdict;
	bool wrapper;
	bool has_self;
	bool self_in_cell;
	bool self_in_tuple; /* def wrapper(*args) */
	__u16 self_slot;
};

/* An evicted entry is only introduced again, under a new serial. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, __u64);
	__type(value, struct code);
} codes SEC(".maps");

/*
 * Even a page that the target has just touched can be away: the kernel unmaps pages to compact,
 * collapse or rebalance them. Where it may, the program then waits as the target itself would.
 */
static __always_inline bool read_target(void *out, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(out, size, (const void *)address) ||
	       (may_sleep && !bpf_copy_from_user(out, size, (const void *)address));
}

/* A failed read zeroes the variable, and so fails the reads that follow from it. */
#define READ(variable, address) read_target(&(variable), sizeof(variable), (address))

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word;

	return READ(word, address) ? word : 0;
}

/* The value that the site was placed to see. */
static __always_inline __u64 site_argument(struct pt_regs *ctx, const union cookie *cookie)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), (const char *)ctx + cookie->py.reg);
	if (cookie->py.indirect)
		value = word_at(value + cookie->py.offset);
	return value + cookie->py.addend;
}

/* A code object's key. An exec frees every object without a word, so the key changes with it. */
static __always_inline __u64 key_of(__u64 object)
{
	return object ^ bpf_get_current_task_btf()->self_exec_id << 48;
}

/* Copies a whole ASCII str, or leaves `text` empty. */
static __always_inline void copy_str(char *text, __u32 size, __u64 str)
{
	const __u8 plain = PY_STR_COMPACT | PY_STR_ASCII;
	long length = 0;
	__u8 state;

	if (READ(state, str + py_layout.str_state) && (state & plain) == plain)
		length = bpf_probe_read_user_str(text, size,
						 (const void *)(str + py_layout.str_ascii_data));
	if (length <= 0 || length == size)
		text[0] = '\0';
}

/* A module's __name__ is the first entry of its globals. Other dicts are left to user space. */
static __always_inline __u64 module_name(__u64 globals)
{
	const __u64 dunder_name = 0x5f5f656d616e5f5f;
	__u64 keys = word_at(globals + py_layout.dict_keys), entry;
	__u8 kind, log2_index_bytes;

	if (!READ(kind, keys + py_layout.keys_kind) || kind != PY_KEYS_UNICODE ||
	    !READ(log2_index_bytes, keys + py_layout.keys_log2_index_bytes))
		return 0;
	entry = keys + py_layout.keys_indices + (1ULL << (log2_index_bytes & 63));
	if (word_at(word_at(entry) + py_layout.str_ascii_data) != dunder_name)
		return 0;
	return word_at(entry + sizeof(__u64));
}

static __always_inline void copy_handlers(struct py_code_event *event)
{
	__u64 table = word_at(event->address + py_layout.code_handlers), size;

	event->has_handlers = false;
	if (!READ(size, table + py_layout.object_size) || size > PY_HANDLERS_MAX)
		return;
	event->handlers_size = size;
	event->has_handlers = read_target(event->handlers, size, table + py_layout.bytes_data);
}

static __always_inline void locate_self(struct code *code, __u64 address, __u32 flags)
{
	__u64 kinds = word_at(address + py_layout.code_local_kinds);
	__u32 argcount;
	__u8 kind;

	if (!READ(argcount, address + py_layout.code_argcount))
		return;
	if (!argcount) {
		if (!(flags & PY_CO_VARARGS) ||
		    !READ(code->self_slot, address + py_layout.code_kwonlyargcount))
			return;
		code->self_in_tuple = true;
	}
	code->has_self = READ(kind, kinds + py_layout.bytes_data + code->self_slot);
	code->self_in_cell = kind & PY_LOCAL_CELL;
}

static __always_inline __u64 function_name(__u64 frame)
{
	return word_at(word_at(frame + py_layout.frame_function) + py_layout.function_name);
}

/* Tells user space about a code object that runs for the first time. */
static __noinline bool introduce(struct code *code, const struct event *head, __u64 frame,
				 __u64 address)
{
	struct py_code_event *event;
	bool at_once;
	__u32 flags;

	if (!READ(flags, address + py_layout.code_flags))
		return false;
	if (!(flags & PY_CO_OPTIMIZED)) {
		code->verdict = PY_MUTE;
		return true;
	}
	event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);
	if (!event)
		return false;
	code->serial = __sync_add_and_fetch(&last_serial, 1);
	code->wrapper = function_name(frame) != word_at(address + py_layout.code_name);
	locate_self(code, address, flags);

	event->head = *head;
	event->head.type = EVENT_PY_CODE;
	event->address = address;
	event->globals = word_at(frame + py_layout.frame_globals);
	event->serial = code->serial;
	event->flags = flags;
	event->wrapper = code->wrapper;
	copy_str(event->module, sizeof(event->module), module_name(event->globals));
	copy_str(event->qualname, sizeof(event->qualname),
		 word_at(address + py_layout.code_qualname));
	copy_handlers(event);

	at_once = head->time_ns - last_wakeup_ns > WAKEUP_INTERVAL_NS;
	if (at_once)
		last_wakeup_ns = head->time_ns;
	bpf_ringbuf_submit(event, wakeup_flags(at_once));
	return true;
}

static __always_inline __u8 verdict_on(struct code *code)
{
	__u64 answer;

	if (code->verdict != PY_MUTE) {
		answer = py_verdicts[code->serial % PY_VERDICT_SLOTS];
		if (answer >> 32 == code->serial)
			code->verdict = answer;
	}
	return code->verdict;
}

/* The step that an instruction stands for, among those that the site announces, or -1. */
static __always_inline int step_of(__u8 opcode, __u8 argument, __u8 steps)
{
	const __u8 start = argument ? EVENT_PY_RESUME : EVENT_PY_ENTER;
	__u8 step;

	switch (py_layout.opcode_roles[opcode]) {
	case PY_OP_RESUME:
		step = start;
		break;
	case PY_OP_RETURN:
		step = EVENT_PY_RETURN;
		break;
	case PY_OP_YIELD:
		step = EVENT_PY_SUSPEND;
		break;
	case PY_OP_RAISE:
		if (argument)
			return -1;
		__attribute__((fallthrough));
	case PY_OP_RERAISE:
		step = EVENT_PY_RAISE;
		break;
	case PY_OP_DISGUISE:
		step = steps & 1 << start	       ? start
		       : steps & 1 << EVENT_PY_RETURN  ? EVENT_PY_RETURN
		       : steps & 1 << EVENT_PY_SUSPEND ? EVENT_PY_SUSPEND
						       : EVENT_PY_RAISE;
		break;
	default:
		return -1;
	}
	return steps & 1 << step ? step : -1;
}

static __always_inline bool read_self(struct py_event *event, const struct code *code)
{
	__u64 self, items;

	if (!code->has_self)
		return true;
	if (!READ(self, event->frame + py_layout.frame_locals + code->self_slot * sizeof(self)))
		return false;
	if (code->self_in_cell && !READ(self, self + py_layout.cell_value))
		return false;
	if (code->self_in_tuple) {
		if (!READ(items, self + py_layout.object_size))
			return false;
		if (!items)
			return true;
		if (!READ(self, self + py_layout.tuple_items))
			return false;
	}
	event->self = self;
	event->self_type = word_at(self + py_layout.object_type);
	event->self_type_version = word_at(event->self_type + py_layout.type_version);
	return true;
}

static __always_inline void send_enter(struct py_event *event, const struct code *code)
{
	const bool at_once = code->verdict == PY_REPORT_AT_ONCE;

	if (!read_self(event, code)) {
		lose_event(&event->head);
	} else if (code->wrapper) {
		event->function = word_at(event->frame + py_layout.frame_function);
		copy_str(event->alias, sizeof(event->alias), function_name(event->frame));
		send_event(&event->head, sizeof(*event), at_once);
	} else {
		send_event(&event->head, offsetof(struct py_event, function), at_once);
	}
}

/* Reports a step of `frame`: one of `steps` by its opcode, or a raise if there are none. */
static __always_inline void report_step(__u64 frame, __u8 steps)
{
	const __u64 object = word_at(frame + py_layout.frame_code), key = key_of(object);
	struct code *code = bpf_map_lookup_elem(&codes, &key), fresh;
	int step = EVENT_PY_RAISE;
	struct py_event event;
	__u8 instruction[2];
	__u64 address;

	if (code && verdict_on(code) == PY_MUTE)
		return;
	__builtin_memset(&event, 0, sizeof(event));
	if (!begin_event(&event.head, step))
		return;
	if (!object || !READ(address, frame + py_layout.frame_instruction))
		goto lost;
	if (steps) {
		if (!READ(instruction, address))
			goto lost;
		step = step_of(instruction[0], instruction[1], steps);
		if (step < 0)
			return;
	}
	if (!code) {
		code = &fresh;
		__builtin_memset(code, 0, sizeof(*code));
		if (!introduce(code, &event.head, frame, object))
			goto lost;
		bpf_map_update_elem(&codes, &key, code, BPF_ANY);
		if (code->verdict == PY_MUTE)
			return;
	}
	event.head.type = step;
	event.frame = frame;
	event.code = code->serial;
	event.position = (address - object - py_layout.code_bytecode) / sizeof(instruction);
	if (step == EVENT_PY_ENTER)
		send_enter(&event, code);
	else
		send_event(&event.head, offsetof(struct py_event, self), false);
	return;
lost:
	lose_event(&event.head);
}

/* In an opcode handler or the error path after it, with the frame. */
SEC("uprobe")
int py_handler(struct pt_regs *ctx)
{
	union cookie cookie;

	if (take_hit(ctx, &cookie))
		report_step(site_argument(ctx, &cookie), cookie.py.steps);
	return 0;
}

/* In PyTraceBack_Here(frame object), which runs as a new exception passes through each frame. */
SEC("uprobe")
int py_traceback(struct pt_regs *ctx)
{
	union cookie cookie;

	if (take_hit(ctx, &cookie))
		report_step(word_at(site_argument(ctx, &cookie) + py_layout.frameobject_frame), 0);
	return 0;
}

/* In code_dealloc(code). The allocator will soon hand this address to another code object. */
SEC("uprobe")
int py_code_freed(struct pt_regs *ctx)
{
	struct py_event event;
	union cookie cookie;
	struct code *code;
	__u64 key;

	if (!take_hit(ctx, &cookie))
		return 0;
	key = key_of(site_argument(ctx, &cookie));
	code = bpf_map_lookup_elem(&codes, &key);
	if (!code)
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	event.code = code->serial;
	if (verdict_on(code) != PY_MUTE && begin_event(&event.head, EVENT_PY_CODE_FREED))
		send_event(&event.head, offsetof(struct py_event, self), false);
	bpf_map_delete_elem(&codes, &key);
	return 0;
}
