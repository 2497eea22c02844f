/* The part of generate.c for threads, frames and attributes as they are from 3.11 on. */
#pragma once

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

static void print_threads(void)
{
	AT(interpreter_threads, PyInterpreterState, threads.head);
	AT(thread_id, PyThreadState, native_thread_id);
	AT(probe.thread_stack_top, PyThreadState, datastack_top);
	AT(chunk_size, _PyStackChunk, size);
#if MINOR == 11
	AT(gil_holder, _PyRuntimeState, ceval.gil.last_holder);
#else
	AT(gil_holder, PyInterpreterState, _gil.last_holder);
#endif
#if MINOR <= 12
	AT(probe.thread_cframe, PyThreadState, cframe);
	AT(probe.thread_frame, _PyCFrame, current_frame);
#else
	AT(probe.thread_frame, PyThreadState, current_frame);
#endif
}

static void print_frames(void)
{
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
#if MINOR == 11
	AT(probe.frame_function, _PyInterpreterFrame, f_func);
#else
	AT(probe.frame_function, _PyInterpreterFrame, f_funcobj);
#endif
#if MINOR <= 12
	AT(probe.frame_code, _PyInterpreterFrame, f_code);
	AT(probe.frame_instruction, _PyInterpreterFrame, prev_instr);
#else
	AT(probe.frame_code, _PyInterpreterFrame, f_executable);
	AT(probe.frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if MINOR == 12 /* YIELD_VALUE counts the handlers around it, and every generator has one */
	SET(probe.close_mask, 0xff);
	SET(probe.close_value, 1);
#elif MINOR >= 13
	SET(probe.close_mask, RESUME_OPARG_DEPTH1_MASK);
	SET(probe.close_value, RESUME_OPARG_DEPTH1_MASK);
#endif
#if MINOR >= 15
	SET(probe.resume_before_generator, RESUME_AT_GEN_EXPR_START);
#endif
}

static void print_attributes(void)
{
	AT(probe.keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
	AT(probe.keys_kind, PyDictKeysObject, dk_kind);
	AT(probe.keys_indices, PyDictKeysObject, dk_indices);
	AT(keys_entries_used, PyDictKeysObject, dk_nentries);
#if MINOR <= 12
	SET(managed_dict, 3 * sizeof(PyObject *));
	SET(managed_values, (MINOR == 11 ? 4 : 3) * sizeof(PyObject *));
#else
	SAME(PY_TYPE_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
	SET(managed_dict, -MANAGED_DICT_OFFSET);
	AT(values_capacity, PyDictValues, capacity);
	AT(values_valid, PyDictValues, valid);
	AT(values_items, PyDictValues, values);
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

#define STATE(field, value)                                                                        \
	printf("\t\t{ %zu, %zu }, /* " #field " */\n",                                             \
	       offsetof(_PyRuntimeState, debug_offsets.field), (size_t)(value));
#define X(member, field) STATE(field, stated.field)
	AT(free_threaded, _PyRuntimeState, debug_offsets.free_threaded);
	printf("\t.stated = {\n");
	PY_MOVABLE(X)
	STATE(thread_state.next, offsetof(PyThreadState, next))
	STATE(interpreter_frame.previous, offsetof(_PyInterpreterFrame, previous))
	STATE(interpreter_frame.executable, offsetof(_PyInterpreterFrame, f_executable))
	STATE(interpreter_frame.instr_ptr, offsetof(_PyInterpreterFrame, instr_ptr))
	STATE(interpreter_frame.localsplus, offsetof(_PyInterpreterFrame, localsplus))
	STATE(interpreter_frame.owner, offsetof(_PyInterpreterFrame, owner))
	STATE(code_object.qualname, offsetof(PyCodeObject, co_qualname))
	STATE(code_object.argcount, offsetof(PyCodeObject, co_argcount))
	STATE(code_object.localspluskinds, offsetof(PyCodeObject, co_localspluskinds))
	STATE(code_object.co_code_adaptive, offsetof(PyCodeObject, co_code_adaptive))
	STATE(pyobject.size, sizeof(PyObject))
	STATE(type_object.tp_name, offsetof(PyTypeObject, tp_name))
	STATE(type_object.tp_flags, offsetof(PyTypeObject, tp_flags))
	STATE(tuple_object.ob_item, offsetof(PyTupleObject, ob_item))
	STATE(dict_object.ma_keys, offsetof(PyDictObject, ma_keys))
	STATE(dict_object.ma_values, offsetof(PyDictObject, ma_values))
	STATE(bytes_object.ob_sval, offsetof(PyBytesObject, ob_sval))
	STATE(unicode_object.state, offsetof(PyASCIIObject, state))
	STATE(unicode_object.asciiobject_size, sizeof(PyASCIIObject))
	printf("\t},\n");
#endif
}
