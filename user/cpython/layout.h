/*
 * Where things are in each CPython version. A table is generated from that version's own headers
 * by layouts/generate.c; `make layout PYTHON=...` runs it.
 */
#pragma once

#include "protocol.h"

/* The offsets that only user space needs, in the form of PY_PROBE_OFFSETS. */
#define PY_READER_OFFSETS(X)                                                                       \
	X(runtime_interpreter, offsetof(_PyRuntimeState, interpreters.main))                       \
	X(interpreter_threads, offsetof(PyInterpreterState, threads.head))                         \
	X(interpreter_sysdict, offsetof(PyInterpreterState, sysdict))                              \
	X(interpreter_generations, offsetof(PyInterpreterState, gc.generations))                   \
	X(interpreter_frozen, offsetof(PyInterpreterState, gc.permanent_generation))               \
	X(generation_size, sizeof(struct gc_generation))                                           \
	X(gc_head_size, sizeof(PyGC_Head))                                                         \
	X(thread_next, offsetof(PyThreadState, next))                                              \
	X(thread_native_id, offsetof(PyThreadState, native_thread_id))                             \
	X(thread_cframe, offsetof(PyThreadState, cframe))                                          \
	X(cframe_frame, offsetof(_PyCFrame, current_frame))                                        \
	X(frame_previous, offsetof(_PyInterpreterFrame, previous))                                 \
	X(frame_owner, offsetof(_PyInterpreterFrame, owner))                                       \
	X(code_consts, offsetof(PyCodeObject, co_consts))                                          \
	X(function_code, offsetof(PyFunctionObject, func_code))                                    \
	X(function_globals, offsetof(PyFunctionObject, func_globals))                              \
	X(type_name, offsetof(PyTypeObject, tp_name))                                              \
	X(type_basicsize, offsetof(PyTypeObject, tp_basicsize))                                    \
	X(type_dealloc, offsetof(PyTypeObject, tp_dealloc))                                        \
	X(type_flags, offsetof(PyTypeObject, tp_flags))                                            \
	X(type_dict, offsetof(PyTypeObject, tp_dict))                                              \
	X(type_dictoffset, offsetof(PyTypeObject, tp_dictoffset))                                  \
	X(type_mro, offsetof(PyTypeObject, tp_mro))                                                \
	X(type_shared_keys, offsetof(PyHeapTypeObject, ht_cached_keys))                            \
	X(str_length, offsetof(PyASCIIObject, length))                                             \
	X(str_wide_data, sizeof(PyCompactUnicodeObject))                                           \
	X(dict_used, offsetof(PyDictObject, ma_used))                                              \
	X(dict_values, offsetof(PyDictObject, ma_values))                                          \
	X(keys_entries_used, offsetof(PyDictKeysObject, dk_nentries))                              \
	X(managed_dict, MANAGED_DICT_BEFORE)                                                       \
	X(managed_values, MANAGED_VALUES_BEFORE)

#define PY_GENERATIONS 3
#define PY_FRAME_OF_C_STACK 3 /* the owner of the shim frames that 3.12 puts at each C entry */
#define PY_TYPE_MANAGED_DICT (1UL << 4)
#define PY_TYPE_TUPLE (1UL << 26)
#define PY_TYPE_STR (1UL << 28)
#define PY_TYPE_DICT (1UL << 29)
#define PY_TYPE_TYPE (1UL << 31)

struct py_layout {
	int minor; /* of Python 3 */
	struct py_probe_layout probe;
	/*
	 * An instance's attributes are in a dict, or in a bare array of values that goes with its
	 * type's keys. The two pointers lie managed_dict and managed_values bytes before the
	 * object. Where they share a word, it holds the address of the values less 1.
	 */
#define X(name, expression) __u16 name;
	PY_READER_OFFSETS(X)
#undef X
};

#define PY_SUPPORTED "3.11 or 3.12"

/* NULL for a version that has no table. */
const struct py_layout *py_layout__find(int major, int minor);
