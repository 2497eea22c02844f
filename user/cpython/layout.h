/*
 * Where things are in each CPython version. A table is generated from that version's own headers
 * by layouts/generate.c; `make layout PYTHON=...` runs it.
 */
#pragma once

#include <stdbool.h>

#include "py_layout.h"

#define PY_GENERATIONS 3
#define PY_FRAME_OF_C_STACK 3 /* this owner and those above it mark where C entered Python */
#define PY_INT_DIGIT_BITS 30

/* What an instruction's argument is, as far as cpython/bytecode.c cares. */
enum py_operand {
	PY_ARG_OTHER,
	PY_ARG_EXTENDED,
	PY_ARG_BACKWARD, /* a jump */
	PY_ARG_ATTRIBUTE,
	PY_ARG_ATTRIBUTE_AND_FLAG,
	PY_ARG_GLOBAL_AND_FLAG,
	PY_ARG_OPAQUE,
};

/* An entry of py_layout.opcodes: the operand, and how many words of cache follow. */
#define PY_OPCODE(operand, caches) ((caches) << 3 | (operand))
#define PY_OPCODE_OPERAND(entry) ((entry)&7)
#define PY_OPCODE_CACHES(entry) ((entry) >> 3)

/*
 * From 3.13, an interpreter states some of its offsets, in _Py_DebugOffsets. Those of its own state
 * move between releases of one version, and take the members in PY_MOVABLE along. If one in
 * PY_FIXED is not as expected, we do not know the build.
 */
#define PY_MOVABLE(X)                                                                              \
	X(interpreter_threads, interpreter_state.threads_head)                                     \
	X(interpreter_sysdict, interpreter_state.sysdict)                                          \
	X(interpreter_generations, interpreter_state.gc)                                           \
	X(interpreter_collecting, interpreter_state.gc)                                            \
	X(interpreter_frozen, interpreter_state.gc)                                                \
	X(gil_holder, interpreter_state.gil_runtime_state_holder)                                  \
	X(runtime_interpreter, runtime_state.interpreters_head)                                    \
	X(runtime_finalizing, runtime_state.finalizing)                                            \
	X(thread_id, thread_state.native_thread_id)                                                \
	X(probe.thread_stack_top, thread_state.datastack_chunk)                                    \
	X(probe.thread_frame, thread_state.current_frame)

#define PY_FIXED(X)                                                                                \
	X(thread_next, thread_state.next)                                                          \
	X(probe.frame_previous, interpreter_frame.previous)                                        \
	X(probe.frame_code, interpreter_frame.executable)                                          \
	X(probe.frame_instruction, interpreter_frame.instr_ptr)                                    \
	X(probe.frame_locals, interpreter_frame.localsplus)                                        \
	X(probe.frame_owner, interpreter_frame.owner)                                              \
	X(probe.code_qualname, code_object.qualname)                                               \
	X(probe.code_argcount, code_object.argcount)                                               \
	X(probe.code_local_kinds, code_object.localspluskinds)                                     \
	X(probe.code_bytecode, code_object.co_code_adaptive)                                       \
	X(probe.object_size, pyobject.size)                                                        \
	X(type_name, type_object.tp_name)                                                          \
	X(probe.type_flags, type_object.tp_flags)                                                  \
	X(probe.tuple_items, tuple_object.ob_item)                                                 \
	X(probe.dict_keys, dict_object.ma_keys)                                                    \
	X(probe.dict_values, dict_object.ma_values)                                                \
	X(probe.bytes_data, bytes_object.ob_sval)                                                  \
	X(probe.str_state, unicode_object.state)                                                   \
	X(probe.str_ascii_data, unicode_object.asciiobject_size)

#define PY_STATED_MAX 32

/* Offsets in bytes. What a version lacks is 0. */
struct py_layout {
	struct py_probe_layout probe;
	__u16 runtime_interpreter, runtime_finalizing;
	__u16 interpreter_threads, interpreter_sysdict, interpreter_generations, interpreter_frozen;
	__u16 interpreter_collecting; /* an int that is set during a garbage collection */
	__u16 gil_holder;	      /* in the interpreter; up to 3.11, in the runtime */
	__u16 generation_size, gc_head_size;
	__u16 thread_next, thread_depth;
	__u16 thread_id;  /* the kernel's; on 3.10, a pthread_t */
	__u16 chunk_size; /* in the head of a chunk of a data stack */
	__u16 code_size, code_consts, code_lines;
	__u16 code_extra;
	__u16 code_parameters; /* the names of the locals, of which the parameters come first */
	__u16 code_variables, code_nfreevars; /* the free ones come last; on 3.10, they are all */
	__u16 method_self;
	__u16 int_digits, int_tag_bits; /* from 3.12, so many bits below the size have the sign */
	__u16 type_name, type_dealloc, type_methods, type_setattro, type_mro;
	__u16 dict_used;

	/* Free-threaded builds. See mimalloc.c. */
	__u16 object_gc_bits, segment_cookie, segment_slice_count, segment_slices, slice_size;
	/*
	 * Where the interpreter names the thread that has stopped all others. That is not stated,
	 * so it moves with a later member that is.
	 */
	__u16 interpreter_stopper, stopper_stated_at, stopper_distance;

	__u16 free_threaded;		     /* where _PyRuntime says so */
	__u16 stated_at[PY_STATED_MAX];	     /* in _PyRuntime: PY_MOVABLE, then PY_FIXED */
	__u16 stated_addends[PY_STATED_MAX]; /* from what is stated to the member */
	__u8 opcodes[256];
};

#define PY_SUPPORTED "3.10 to 3.15"

/* NULL for a version that has no table. */
const struct py_layout *py_layout__find(int major, int minor);
const struct py_layout *py_layout__find_free_threaded(int minor);
/* Fits a copy of a table to the start of a _PyRuntime, `size` bytes. False if they disagree. */
bool py_layout__fit(struct py_layout *layout, const __u64 *runtime, unsigned int size);

static inline bool py_layout__is_free_threaded(const struct py_layout *layout)
{
	return layout->probe.code_copies;
}

/* Before 3.11, frames are objects on the heap, and a call of a C function runs each. */
static inline bool py_layout__has_data_stack(const struct py_layout *layout)
{
	return layout->probe.thread_stack_top;
}
