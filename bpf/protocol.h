/* Everything that the BPF programs and user space must agree on. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define RING_BYTES (8 << 20)

/* --- Set by user space --- */

struct control {
	/* The target, as its own PID namespace knows it. Events carry that namespace's ids. */
	__u64 pidns_dev;
	__u64 pidns_ino;
	__u32 pid;
	bool enabled;
	bool await_exec; /* the target is a fork of ours until it calls exec */
};

/* How the kernel gets past a breakpoint, which is what decides the cost of a hit. */
enum hit_kind {
	HIT_EMULATED,
	HIT_STEPPED,
	HIT_RETURN,
	HIT_KINDS,
};

/* What a probe site tells its program: the attach cookie. */
union cookie {
	__u64 raw;
	struct {
		__u8 hit_kind;
		__u8 steps;    /* 1 << EVENT_PY_x for those that it announces; 0 in an error path */
		__u8 reg;      /* byte offset in pt_regs of the register that holds the argument */
		bool indirect; /* the argument is in memory, at that register plus `offset` */
		__s16 offset;
		__s16 addend; /* then added to it */
	} py;
	struct {
		__u8 hit_kind;
		__u32 site;
	} native;
};

/*
 * The offsets that BPF needs in CPython's objects, as X(name, expression in CPython's headers).
 * Only the layout generator evaluates the expressions.
 */
#define PY_PROBE_OFFSETS(X)                                                                        \
	X(object_type, offsetof(PyObject, ob_type))                                                \
	X(object_size, offsetof(PyVarObject, ob_size))                                             \
	X(type_version, offsetof(PyTypeObject, tp_version_tag))                                    \
	X(bytes_data, offsetof(PyBytesObject, ob_sval))                                            \
	X(tuple_items, offsetof(PyTupleObject, ob_item))                                           \
	X(cell_value, offsetof(PyCellObject, ob_ref))                                              \
	X(str_state, offsetof(PyASCIIObject, state))                                               \
	X(str_ascii_data, sizeof(PyASCIIObject))                                                   \
	X(dict_keys, offsetof(PyDictObject, ma_keys))                                              \
	X(keys_log2_index_bytes, offsetof(PyDictKeysObject, dk_log2_index_bytes))                  \
	X(keys_kind, offsetof(PyDictKeysObject, dk_kind))                                          \
	X(keys_indices, offsetof(PyDictKeysObject, dk_indices))                                    \
	X(function_name, offsetof(PyFunctionObject, func_name))                                    \
	X(code_flags, offsetof(PyCodeObject, co_flags))                                            \
	X(code_argcount, offsetof(PyCodeObject, co_argcount))                                      \
	X(code_kwonlyargcount, offsetof(PyCodeObject, co_kwonlyargcount))                          \
	X(code_local_kinds, offsetof(PyCodeObject, co_localspluskinds))                            \
	X(code_name, offsetof(PyCodeObject, co_name))                                              \
	X(code_qualname, offsetof(PyCodeObject, co_qualname))                                      \
	X(code_handlers, offsetof(PyCodeObject, co_exceptiontable))                                \
	X(code_bytecode, offsetof(PyCodeObject, co_code_adaptive))                                 \
	X(frame_code, offsetof(_PyInterpreterFrame, f_code))                                       \
	X(frame_function, offsetof(_PyInterpreterFrame, FRAME_FUNCTION))                           \
	X(frame_globals, offsetof(_PyInterpreterFrame, f_globals))                                 \
	X(frame_instruction, offsetof(_PyInterpreterFrame, prev_instr))                            \
	X(frame_locals, offsetof(_PyInterpreterFrame, localsplus))                                 \
	X(frameobject_frame, offsetof(PyFrameObject, f_frame))

/* Constants of CPython that hold in every supported version; the layout generator asserts them. */
#define PY_CO_OPTIMIZED 0x01 /* a function, as opposed to a module or a class body */
#define PY_CO_VARARGS 0x04
#define PY_CO_RESUMABLE 0x2a0 /* a generator, a coroutine or an asynchronous generator */
#define PY_LOCAL_CELL 0x40
#define PY_KEYS_GENERAL 0
#define PY_KEYS_UNICODE 1
#define PY_STR_COMPACT 0x20
#define PY_STR_ASCII 0x40

/* What an opcode means for the life of a frame. */
enum py_opcode_role {
	PY_OP_UNUSED,
	PY_OP_OTHER,
	PY_OP_RESUME,
	PY_OP_RETURN,
	PY_OP_YIELD,
	PY_OP_RERAISE,
	PY_OP_RAISE,	/* re-raises when its argument is 0, and else goes through the traceback */
	PY_OP_DISGUISE, /* sys.monitoring wrote it over another opcode, whose handler then runs */
};

struct py_probe_layout {
#define X(name, expression) __u16 name;
	PY_PROBE_OFFSETS(X)
#undef X
	__u8 opcode_roles[256];
};

/*
 * User space answers each py_code_event by storing PY_VERDICT(serial, verdict) in slot
 * serial % PY_VERDICT_SLOTS. A serial is never reused, so an answer that comes after its code
 * object has died cannot silence the next one at that address.
 */
enum py_verdict {
	PY_REPORT,
	PY_REPORT_AT_ONCE, /* and wake user space on entry: it has short-lived objects to read */
	PY_MUTE,
};

#define PY_VERDICT_SLOTS (1 << 15)
#define PY_VERDICT(serial, verdict) ((__u64)(serial) << 32 | (verdict))

/* --- Sent by BPF --- */

enum event_type {
	/* The steps in the life of a Python frame. */
	EVENT_PY_ENTER,
	EVENT_PY_RESUME,
	EVENT_PY_SUSPEND,
	EVENT_PY_RETURN,
	EVENT_PY_RAISE,

	EVENT_PY_CODE,
	EVENT_PY_CODE_FREED,
	EVENT_NATIVE,
};

struct event {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u32 tid;
	__u16 image; /* changes at each exec */
	__u8 type;
	bool after_gap; /* this thread lost events since its previous one */
};

struct native_event {
	struct event head;
	__u64 sp;
	__u32 site;
	__u32 flags; /* the processor's, which tell whether a conditional jump is taken */
};

#define PY_ALIAS_MAX 32
#define PY_MODULE_MAX 128
#define PY_QUALNAME_MAX 256
#define PY_HANDLERS_MAX 512

/* A step of a frame, or EVENT_PY_CODE_FREED. The record ends after the last field that applies. */
struct py_event {
	struct event head;
	__u64 frame;
	__u32 code;	/* the code object's serial */
	__u32 position; /* index of the current instruction */

	/* EVENT_PY_ENTER: the first argument, and its type. 0 where there is none. */
	__u64 self;
	__u64 self_type;
	__u32 self_type_version;

	/* EVENT_PY_ENTER of a wrapper: its function object, and the name that functools.wraps gave
	 * it. */
	__u64 function;
	char alias[PY_ALIAS_MAX];
};

/*
 * Introduces a code object before its first step. It carries copies, because the object or the
 * whole process may be gone by the time user space looks. A name that BPF could not copy (not
 * ASCII, too long, or paged out) is empty.
 */
struct py_code_event {
	struct event head;
	__u64 address;
	__u64 globals;
	__u32 serial;
	__u32 flags;
	bool wrapper; /* its function goes by another name, as a decorator's wrapper does */
	bool has_handlers;
	__u16 handlers_size;
	char module[PY_MODULE_MAX];
	char qualname[PY_QUALNAME_MAX];
	__u8 handlers[PY_HANDLERS_MAX];
};
