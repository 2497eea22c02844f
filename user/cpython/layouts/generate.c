/*
 * Prints the py_layout of the CPython whose headers it was compiled against: the table of the
 * version before, and then what has changed. A free-threaded build's follows that of its version.
 */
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

#ifdef Py_GIL_DISABLED
#include "cpython/mimalloc.h"
#define FREE_THREADED 1
#else
#define FREE_THREADED 0
#endif

#include "cpython/layout.c" /* NOLINT(bugprone-suspicious-include): for the earlier tables */

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define SET(member, value)                                                                         \
	do {                                                                                       \
		if (previous.member != (size_t)(value))                                            \
			printf("." #member " = %zu,\n", (size_t)(value));                          \
		previous.member = layout.member = (value);                                         \
	} while (0)
#define AT(member, type, field) SET(member, offsetof(type, field))

/* `previous` takes each change, and so must end up the same as `layout`, which starts empty. */
static struct py_layout previous, layout;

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
	AT(probe.dict_values, PyDictObject, ma_values);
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
	AT(probe.type_basicsize, PyTypeObject, tp_basicsize);
	AT(type_dealloc, PyTypeObject, tp_dealloc);
	AT(probe.type_flags, PyTypeObject, tp_flags);
	AT(type_methods, PyTypeObject, tp_methods);
	AT(probe.type_dict, PyTypeObject, tp_dict);
	AT(probe.type_dictoffset, PyTypeObject, tp_dictoffset);
	AT(type_mro, PyTypeObject, tp_mro);
	AT(probe.type_shared_keys, PyHeapTypeObject, ht_cached_keys);
	AT(probe.list_items, PyListObject, ob_item);
	AT(method_self, PyMethodObject, im_self);
	AT(probe.descriptor_member, PyMemberDescrObject, d_member);
	AT(probe.member_offset, PyMemberDef, offset);
	AT(probe.function_qualname, PyFunctionObject, func_qualname);
	AT(probe.function_closure, PyFunctionObject, func_closure);
	AT(code_extra, PyCodeObject, co_extra);
}

static void print_runtime(void)
{
	AT(runtime_interpreter, _PyRuntimeState, interpreters.main);
	AT(runtime_finalizing, _PyRuntimeState, _finalizing);
	AT(interpreter_sysdict, PyInterpreterState, sysdict);
	/* The first releases of 3.14 call the three lists young and old[], in the same place. */
#if MINOR == 14 || FREE_THREADED
	SET(interpreter_generations, offsetof(PyInterpreterState, gc.permanent_generation) -
					     PY_GENERATIONS * sizeof(struct gc_generation));
#else
	AT(interpreter_generations, PyInterpreterState, gc.generations);
#endif
	AT(interpreter_frozen, PyInterpreterState, gc.permanent_generation);
	AT(interpreter_collecting, PyInterpreterState, gc.collecting);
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
	AT(probe.keys_entries_used, struct keys, entries_used);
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
	AT(int_digits, PyLongObject, ob_digit);
	AT(code_variables, PyCodeObject, co_freevars);
	AT(code_parameters, PyCodeObject, co_varnames);
}

#else

SAME(offsetof(PyThreadState, datastack_chunk) + 8, offsetof(PyThreadState, datastack_top));
SAME(offsetof(_PyStackChunk, previous), 0);
SAME(PY_LOCAL_CELL, CO_FAST_CELL);
SAME(PY_KEYS_GENERAL, DICT_KEYS_GENERAL);
SAME(PY_TYPE_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
SAME(PY_FRAME_OF_THREAD, FRAME_OWNED_BY_THREAD);
SAME(offsetof(_PyInterpreterFrame, localsplus), FRAME_SPECIALS_SIZE * sizeof(PyObject *));
#if MINOR >= 14
SAME(PY_FRAME_OF_C_STACK, FRAME_OWNED_BY_INTERPRETER);
#elif MINOR >= 12
SAME(PY_FRAME_OF_C_STACK, FRAME_OWNED_BY_CSTACK);
#endif

#define TABLE(member, count, value_of_i)                                                           \
	do {                                                                                       \
		for (int i = 0; i < (count); i++)                                                  \
			layout.member[i] = (value_of_i);                                           \
		if (!memcmp(previous.member, layout.member, sizeof(layout.member)))                \
			break;                                                                     \
		printf("." #member " = {");                                                        \
		for (int i = 0; i < (count); i++)                                                  \
			printf("%s%d,", i % 16 ? " " : "\n\t",                                     \
			       previous.member[i] = layout.member[i]);                             \
		printf("\n},\n");                                                                  \
	} while (0)

static void print_from_3_11(void)
{
	AT(code_variables, PyCodeObject, co_localsplusnames);
	AT(code_nfreevars, PyCodeObject, co_nfreevars);
	AT(code_parameters, PyCodeObject, co_localsplusnames);
	AT(interpreter_threads, PyInterpreterState, threads.head);
	AT(thread_id, PyThreadState, native_thread_id);
	AT(probe.thread_stack_top, PyThreadState, datastack_top);
	AT(chunk_size, _PyStackChunk, size);
	AT(code_size, PyCodeObject, co_code_adaptive);
	AT(probe.code_bytecode, PyCodeObject, co_code_adaptive);
	AT(probe.code_local_kinds, PyCodeObject, co_localspluskinds);
	AT(probe.code_qualname, PyCodeObject, co_qualname);
	AT(probe.code_handlers, PyCodeObject, co_exceptiontable);
	AT(probe.code_nlocalsplus, PyCodeObject, co_nlocalsplus);
	AT(probe.code_stacksize, PyCodeObject, co_stacksize);
	AT(probe.frameobject_frame, PyFrameObject, f_frame);
	AT(probe.generator_frame, PyGenObject, gi_iframe);
	AT(probe.frame_previous, _PyInterpreterFrame, previous);
	AT(probe.frame_globals, _PyInterpreterFrame, f_globals);
	AT(probe.frame_locals, _PyInterpreterFrame, localsplus);
	AT(probe.frame_owner, _PyInterpreterFrame, owner);
	AT(probe.frame_namespace, _PyInterpreterFrame, f_locals);
	AT(probe.keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
	AT(probe.keys_kind, PyDictKeysObject, dk_kind);
	AT(probe.keys_indices, PyDictKeysObject, dk_indices);
	AT(probe.keys_entries_used, PyDictKeysObject, dk_nentries);
	/* What only 3.10 has. */
	SET(probe.keys_size, 0);
	SET(probe.code_nlocals, 0);
	SET(probe.code_cells, 0);
	SET(probe.code_cell_arguments, 0);
	SET(probe.frame_state, 0);
	SET(probe.frame_generator, 0);
	SET(probe.generator_name, 0);
	SET(probe.generator_qualname, 0);
	SET(thread_depth, 0);
}

static void print_later_changes(void)
{
#if MINOR == 11
	AT(int_digits, PyLongObject, ob_digit);
	AT(gil_holder, _PyRuntimeState, ceval.gil.last_holder);
	AT(probe.frame_function, _PyInterpreterFrame, f_func);
#else
	AT(int_digits, PyLongObject, long_value.ob_digit);
	SET(int_tag_bits, _PyLong_NON_SIZE_BITS);
	AT(gil_holder, PyInterpreterState, _gil.last_holder);
	AT(probe.frame_function, _PyInterpreterFrame, f_funcobj);
#endif
#if MINOR == 12 /* YIELD_VALUE counts the handlers around it, and every generator has one */
	SET(probe.close_mask, 0xff);
	SET(probe.close_value, 1);
#endif
#if MINOR <= 12
	AT(probe.thread_cframe, PyThreadState, cframe);
	AT(probe.thread_frame, _PyCFrame, current_frame);
	AT(probe.frame_code, _PyInterpreterFrame, f_code);
	AT(probe.frame_instruction, _PyInterpreterFrame, prev_instr);
	SET(probe.managed_dict, 3 * sizeof(PyObject *));
	SET(probe.managed_values, (MINOR == 11 ? 4 : 3) * sizeof(PyObject *));
#else
	AT(probe.thread_frame, PyThreadState, current_frame);
	AT(probe.frame_code, _PyInterpreterFrame, f_executable);
	AT(probe.frame_instruction, _PyInterpreterFrame, instr_ptr);
	SET(probe.close_mask, RESUME_OPARG_DEPTH1_MASK);
	SET(probe.close_value, RESUME_OPARG_DEPTH1_MASK);
	SAME(PY_TYPE_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
	SET(probe.managed_dict, -MANAGED_DICT_OFFSET);
	AT(probe.values_capacity, PyDictValues, capacity);
	AT(probe.values_valid, PyDictValues, valid);
	AT(probe.values_items, PyDictValues, values);
	SET(probe.thread_cframe, 0);
	SET(probe.managed_values, 0);
#endif
#if MINOR >= 15
	SET(probe.resume_before_generator, RESUME_AT_GEN_EXPR_START);
#endif
}

/* What an interpreter built from these headers would state about itself. */
static void print_stated(void)
{
#if MINOR >= 13
	const _Py_DebugOffsets stated = {
		.runtime_state.interpreters_head = offsetof(_PyRuntimeState, interpreters.head),
		.runtime_state.finalizing = offsetof(_PyRuntimeState, _finalizing),
		.interpreter_state.threads_head = offsetof(PyInterpreterState, threads.head),
		.interpreter_state.sysdict = offsetof(PyInterpreterState, sysdict),
		.interpreter_state.gc = offsetof(PyInterpreterState, gc),
		.interpreter_state.gil_runtime_state_holder =
			offsetof(PyInterpreterState, _gil.last_holder),
		.thread_state.native_thread_id = offsetof(PyThreadState, native_thread_id),
		.thread_state.datastack_chunk = offsetof(PyThreadState, datastack_chunk),
		.thread_state.current_frame = offsetof(PyThreadState, current_frame),
	};
	int positions[PY_STATED_MAX] = { 0 }, addends[PY_STATED_MAX] = { 0 }, count = 0;

	AT(free_threaded, _PyRuntimeState, debug_offsets.free_threaded);
#define X(member, field) addends[count++] = layout.member - (int)stated.field;
	PY_MOVABLE(X)
#undef X
	TABLE(stated_addends, count, addends[i]);
	count = 0;
#define X(member, field) positions[count++] = offsetof(_PyRuntimeState, debug_offsets.field);
	PY_MOVABLE(X);
	PY_FIXED(X);
	TABLE(stated_at, count, positions[i]);
#endif
}

/* clang-format off */
static const enum py_opcode_role roles[256] = {
	[CACHE] = PY_OP_OTHER,
	[RESUME] = PY_OP_RESUME,
	[RETURN_VALUE] = PY_OP_RETURN,
	[YIELD_VALUE] = PY_OP_YIELD,
	[RERAISE] = PY_OP_RERAISE,
	[RAISE_VARARGS] = PY_OP_RAISE,
	[STORE_NAME] = PY_OP_BIND,
#if MINOR == 11
	[DO_TRACING] = PY_OP_OTHER,
#else
	[INSTRUMENTED_INSTRUCTION] = PY_OP_DISGUISE,
	[INSTRUMENTED_LINE] = PY_OP_DISGUISE,
#endif
#ifdef RETURN_CONST
	[RETURN_CONST] = PY_OP_RETURN,
#endif
#if MINOR >= 13
	[ENTER_EXECUTOR] = PY_OP_JIT,
#endif
};

static const enum py_operand operands[256] = {
	[EXTENDED_ARG] = PY_ARG_EXTENDED,
	[LOAD_GLOBAL] = PY_ARG_GLOBAL_AND_FLAG,
	[JUMP_BACKWARD] = PY_ARG_BACKWARD,
#if MINOR == 11
	[LOAD_ATTR] = PY_ARG_ATTRIBUTE,
	[LOAD_METHOD] = PY_ARG_ATTRIBUTE,
	[POP_JUMP_BACKWARD_IF_FALSE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_TRUE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_NONE] = PY_ARG_BACKWARD,
	[POP_JUMP_BACKWARD_IF_NOT_NONE] = PY_ARG_BACKWARD,
#else
	[LOAD_ATTR] = PY_ARG_ATTRIBUTE_AND_FLAG,
	[LOAD_SUPER_ATTR] = PY_ARG_OPAQUE,
#endif
#if MINOR >= 13
	[ENTER_EXECUTOR] = PY_ARG_OPAQUE,
#endif
};

/* What a profiler's instrumented opcodes were before. */
static const int originals[256] = {
#if MINOR >= 12
	[INSTRUMENTED_RESUME] = RESUME,
	[INSTRUMENTED_RETURN_VALUE] = RETURN_VALUE,
	[INSTRUMENTED_YIELD_VALUE] = YIELD_VALUE,
	[INSTRUMENTED_CALL] = CALL,
	[INSTRUMENTED_CALL_FUNCTION_EX] = CALL_FUNCTION_EX,
#endif
#if MINOR >= 13
	[INSTRUMENTED_CALL_KW] = CALL_KW,
#endif
#ifdef RETURN_CONST
	[INSTRUMENTED_RETURN_CONST] = RETURN_CONST,
#endif
	[CACHE] = CACHE,
};
/* clang-format on */

static int plain_form(int opcode)
{
	return originals[opcode] ? originals[opcode] : _PyOpcode_Deopt[opcode];
}

static int role_of(int opcode)
{
	const int plain = plain_form(opcode);

#if MINOR >= 13
	if (!_PyOpcode_OpName[opcode])
		return PY_OP_UNUSED;
#else
	if (!plain && !roles[opcode])
		return PY_OP_UNUSED;
#endif
	return roles[opcode] ? roles[opcode] : roles[plain] ? roles[plain] : PY_OP_OTHER;
}

static int entry_of(int opcode)
{
	const int plain = plain_form(opcode);

#if MINOR >= 12
	if (plain >= MIN_INSTRUMENTED_OPCODE)
		return PY_ARG_OPAQUE;
#endif
	if (role_of(opcode) == PY_OP_UNUSED)
		return PY_ARG_OPAQUE;
	return PY_OPCODE(operands[plain], _PyOpcode_Caches[plain]);
}

static void print_version(void)
{
	print_from_3_11();
	print_later_changes();
	print_stated();
	TABLE(probe.opcode_roles, 256, role_of(i));
	TABLE(opcodes, 256, entry_of(i));
}

#endif

#if FREE_THREADED

#define SAME_PLACE(ours, theirs)                                                                   \
	SAME(offsetof(struct mimalloc_page, ours), offsetof(mi_page_t, theirs))
SAME_PLACE(slice_count, slice_count);
SAME_PLACE(slice_offset, slice_offset);
SAME_PLACE(type_offset, debug_offset);
SAME_PLACE(capacity, capacity);
SAME_PLACE(free, free);
SAME_PLACE(used, used);
SAME_PLACE(block_size, xblock_size);
SAME(MIMALLOC_SEGMENT_BYTES, MI_SEGMENT_SIZE);
SAME(MIMALLOC_SLICE_BYTES, MI_SEGMENT_SLICE_SIZE);
SAME(MIMALLOC_TAG_GC, _Py_MIMALLOC_HEAP_GC);
SAME(MIMALLOC_TAG_GC + 1, _Py_MIMALLOC_HEAP_GC_PRE);
SAME(MIMALLOC_TRACKED, _PyGC_BITS_TRACKED);
SAME(PY_IS_SHARED(_Py_REF_SHARED_FLAG_MASK), false);
SAME(PY_IS_SHARED(1 << _Py_REF_SHARED_SHIFT), true);
SAME(offsetof(_PyCodeArray, entries), sizeof(void *));

static void print_free_threaded(void)
{
	AT(probe.object_references, PyObject, ob_ref_local);
	AT(probe.object_shared_references, PyObject, ob_ref_shared);
	AT(probe.code_copies, PyCodeObject, co_tlbc);
	AT(probe.frame_copy, _PyInterpreterFrame, tlbc_index);
	SET(probe.str_state_shift, 6); /* `interned` has a byte, in place of two bits */
	AT(object_gc_bits, PyObject, ob_gc_bits);
	AT(segment_cookie, mi_segment_t, cookie);
	AT(segment_slice_count, mi_segment_t, slice_entries);
	AT(segment_slices, mi_segment_t, slices);
	SET(slice_size, sizeof(mi_slice_t));
	AT(interpreter_stopper, PyInterpreterState, stoptheworld.requester);
	AT(stopper_stated_at, _PyRuntimeState, debug_offsets.interpreter_state.tlbc_generation);
	SET(stopper_distance, offsetof(PyInterpreterState, tlbc_indices.tlbc_generation) -
				      layout.interpreter_stopper);
}

#endif

int main(void)
{
	const PyASCIIObject str = { .state = { .compact = 1, .ascii = 1 } };
	const int before = FREE_THREADED ? MINOR : MINOR - 1;
	unsigned short state;

	printf("/* CPython 3.%d%s, from generate.c. */\n", MINOR, FREE_THREADED ? "t" : "");
	if (py_layout__find(3, before)) {
		previous = *py_layout__find(3, before);
		printf("#include \"3.%d.inc\"\n", before);
	}
	SET(probe.minor, MINOR);
	print_objects();
	print_runtime();
	print_version();
#if FREE_THREADED
	print_free_threaded();
#endif
	memcpy(&state, &str.state, sizeof(state));
	if (PY_STR_STATE(&layout.probe, state) != (PY_STR_COMPACT | PY_STR_ASCII)) {
		fputs("the state bits of str have moved\n", stderr);
		return 1;
	}
	if (!memcmp(&previous, &layout, sizeof(layout))) /* NOLINT(*-memory-comparison,cert-*) */
		return 0;
	fputs("a member of the version before is neither set nor dropped\n", stderr);
	return 1;
}
