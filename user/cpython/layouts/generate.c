/* Prints the py_layout of the CPython whose headers it was compiled against. */
#define Py_BUILD_CORE
#define NEED_OPCODE_TABLES
#define NEED_OPCODE_METADATA
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <opcode.h>
#include <structmember.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#define MINOR PY_MINOR_VERSION

#if MINOR >= 11
#include <internal/pycore_code.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if MINOR >= 13
#include <internal/pycore_object.h>
#include <internal/pycore_opcode_metadata.h>
#include <internal/pycore_opcode_utils.h>
#elif MINOR >= 11
#include <internal/pycore_opcode.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "cpython/layout.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define SET(member, value) printf("\t." #member " = %zu,\n", (size_t)(value))
#define AT(member, type, field) SET(member, offsetof(type, field))

SAME(PY_CO_OPTIMIZED, CO_OPTIMIZED);
SAME(PY_CO_VARARGS, CO_VARARGS);
SAME(PY_CO_RESUMABLE, CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
SAME(PY_CO_ASYNC_GENERATOR, CO_ASYNC_GENERATOR);
SAME(PY_CO_AWAITS, CO_COROUTINE | CO_ASYNC_GENERATOR);
SAME(PY_GENERATIONS, NUM_GENERATIONS);
SAME(offsetof(PyMethodObject, im_self), offsetof(PyCFunctionObject, m_self));
SAME(PY_INT_DIGIT_BITS, PyLong_SHIFT);
SAME(PY_TYPE_INT, Py_TPFLAGS_LONG_SUBCLASS);
SAME(PY_TYPE_LIST, Py_TPFLAGS_LIST_SUBCLASS);
SAME(PY_TYPE_TUPLE, Py_TPFLAGS_TUPLE_SUBCLASS);
SAME(PY_TYPE_STR, Py_TPFLAGS_UNICODE_SUBCLASS);
SAME(PY_TYPE_DICT, Py_TPFLAGS_DICT_SUBCLASS);
SAME(PY_TYPE_TYPE, Py_TPFLAGS_TYPE_SUBCLASS);

static void print_objects(void)
{
	AT(probe.object_type, PyObject, ob_type);
	AT(probe.object_size, PyVarObject, ob_size);
	AT(probe.bytes_data, PyBytesObject, ob_sval);
	AT(probe.tuple_items, PyTupleObject, ob_item);
	AT(probe.cell_value, PyCellObject, ob_ref);
	AT(probe.str_state, PyASCIIObject, state);
	SET(probe.str_ascii_data, sizeof(PyASCIIObject));
	AT(probe.str_length, PyASCIIObject, length);
	SET(probe.str_wide_data, sizeof(PyCompactUnicodeObject));
	AT(probe.dict_keys, PyDictObject, ma_keys);
	AT(dict_used, PyDictObject, ma_used);
	AT(dict_values, PyDictObject, ma_values);
	AT(probe.function_code, PyFunctionObject, func_code);
	AT(probe.function_globals, PyFunctionObject, func_globals);
	AT(probe.function_name, PyFunctionObject, func_name);
	AT(probe.code_flags, PyCodeObject, co_flags);
	AT(probe.code_argcount, PyCodeObject, co_argcount);
	AT(probe.code_kwonlyargcount, PyCodeObject, co_kwonlyargcount);
	AT(probe.code_name, PyCodeObject, co_name);
	AT(probe.code_file, PyCodeObject, co_filename);
	AT(probe.code_first_line, PyCodeObject, co_firstlineno);
	AT(code_lines, PyCodeObject, co_linetable);
	AT(code_consts, PyCodeObject, co_consts);
	AT(probe.code_names, PyCodeObject, co_names);
	AT(probe.type_version, PyTypeObject, tp_version_tag);
	AT(probe.type_call, PyTypeObject, tp_call);
	AT(type_setattro, PyTypeObject, tp_setattro);
	AT(type_name, PyTypeObject, tp_name);
	AT(type_basicsize, PyTypeObject, tp_basicsize);
	AT(type_dealloc, PyTypeObject, tp_dealloc);
	AT(type_flags, PyTypeObject, tp_flags);
	AT(type_methods, PyTypeObject, tp_methods);
	AT(type_dict, PyTypeObject, tp_dict);
	AT(type_dictoffset, PyTypeObject, tp_dictoffset);
	AT(type_mro, PyTypeObject, tp_mro);
	AT(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
}

static void print_values(void)
{
	AT(list_items, PyListObject, ob_item);
#if MINOR >= 12
	AT(int_digits, PyLongObject, long_value.ob_digit);
	SET(int_tag_bits, _PyLong_NON_SIZE_BITS);
#else
	AT(int_digits, PyLongObject, ob_digit);
#endif
	AT(method_self, PyMethodObject, im_self);
	AT(descriptor_member, PyMemberDescrObject, d_member);
	AT(member_offset, PyMemberDef, offset);
	AT(probe.function_qualname, PyFunctionObject, func_qualname);
	AT(probe.function_closure, PyFunctionObject, func_closure);
	AT(code_extra, PyCodeObject, co_extra);
#if MINOR >= 11
	AT(code_variables, PyCodeObject, co_localsplusnames);
	AT(code_nfreevars, PyCodeObject, co_nfreevars);
#else
	AT(code_variables, PyCodeObject, co_freevars);
#endif
}

static void print_runtime(void)
{
	AT(runtime_interpreter, _PyRuntimeState, interpreters.main);
	AT(runtime_finalizing, _PyRuntimeState, _finalizing);
	AT(interpreter_sysdict, PyInterpreterState, sysdict);
	/* The first releases of 3.14 call the three lists young and old[], in the same place. */
#if MINOR == 14
	SET(interpreter_generations, offsetof(PyInterpreterState, gc.permanent_generation) -
					     PY_GENERATIONS * sizeof(struct gc_generation));
#else
	AT(interpreter_generations, PyInterpreterState, gc.generations);
#endif
	AT(interpreter_frozen, PyInterpreterState, gc.permanent_generation);
	SET(generation_size, sizeof(struct gc_generation));
	SET(gc_head_size, sizeof(PyGC_Head));
	AT(thread_next, PyThreadState, next);
}

#if MINOR == 10

SAME(PY_FRAME_SUSPENDED, FRAME_SUSPENDED);

/* The head of a dict's keys, which 3.10 declares in a header that it does not install. */
struct keys {
	Py_ssize_t references, size;
	void *lookup;
	Py_ssize_t usable, entries_used;
	char indices[];
};

static void print_version(void)
{
	AT(interpreter_threads, PyInterpreterState, tstate_head);
	AT(thread_id, PyThreadState, thread_id);
	AT(gil_holder, _PyRuntimeState, ceval.gil.last_holder);
	AT(probe.thread_frame, PyThreadState, frame);
	AT(probe.keys_size, struct keys, size);
	AT(probe.keys_indices, struct keys, indices);
	AT(keys_entries_used, struct keys, entries_used);
	SET(code_size, sizeof(PyCodeObject));
	AT(probe.code_nlocals, PyCodeObject, co_nlocals);
	AT(probe.code_cells, PyCodeObject, co_cellvars);
	AT(probe.code_cell_arguments, PyCodeObject, co_cell2arg);
	AT(probe.frame_code, PyFrameObject, f_code);
	AT(probe.frame_previous, PyFrameObject, f_back);
	AT(probe.frame_globals, PyFrameObject, f_globals);
	AT(probe.frame_instruction, PyFrameObject, f_lasti);
	AT(probe.frame_locals, PyFrameObject, f_localsplus);
	AT(probe.frame_state, PyFrameObject, f_state);
	AT(probe.frame_generator, PyFrameObject, f_gen);
	AT(probe.generator_name, PyGenObject, gi_name);
	AT(probe.generator_qualname, PyGenObject, gi_qualname);
	AT(thread_depth, PyThreadState, recursion_depth);
}

#else

#include "generate_frames.h"
#include "generate_opcodes.h"

static void print_version(void)
{
	print_threads();
	print_frames();
	print_attributes();
	print_stated();
	print_opcodes();
}

#endif

int main(void)
{
	const PyASCIIObject str = { .state = { .compact = 1, .ascii = 1 } };

	if (*(const unsigned char *)&str.state != (PY_STR_COMPACT | PY_STR_ASCII)) {
		fputs("the state bits of str have moved\n", stderr);
		return 1;
	}
	printf("/* CPython 3.%d, from generate.c. */\n{\n", MINOR);
	SET(probe.minor, MINOR);
	print_objects();
	print_values();
	print_runtime();
	print_version();
	printf("},\n");
	return 0;
}
