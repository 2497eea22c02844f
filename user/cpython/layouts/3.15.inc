/* CPython 3.15, from generate.c. */
{
	.probe.minor = 15,
	.probe.object_type = 8,
	.probe.object_size = 16,
	.probe.bytes_data = 32,
	.probe.tuple_items = 32,
	.probe.cell_value = 16,
	.probe.str_state = 32,
	.probe.str_ascii_data = 40,
	.probe.str_length = 16,
	.probe.str_wide_data = 56,
	.probe.dict_keys = 32,
	.dict_used = 16,
	.dict_values = 40,
	.probe.function_code = 48,
	.probe.function_globals = 16,
	.probe.function_name = 32,
	.probe.code_flags = 48,
	.probe.code_argcount = 52,
	.probe.code_kwonlyargcount = 60,
	.probe.code_name = 120,
	.probe.code_file = 112,
	.probe.code_first_line = 68,
	.code_lines = 136,
	.code_consts = 24,
	.probe.code_names = 32,
	.probe.type_version = 384,
	.probe.type_call = 128,
	.type_setattro = 152,
	.type_name = 24,
	.type_basicsize = 32,
	.type_dealloc = 48,
	.type_flags = 168,
	.type_methods = 232,
	.type_dict = 264,
	.type_dictoffset = 288,
	.type_mro = 344,
	.type_shared_keys = 888,
	.list_items = 24,
	.int_digits = 24,
	.int_tag_bits = 3,
	.method_self = 24,
	.descriptor_member = 40,
	.member_offset = 16,
	.probe.function_qualname = 40,
	.probe.function_closure = 72,
	.code_extra = 200,
	.code_variables = 96,
	.code_nfreevars = 88,
	.runtime_interpreter = 944,
	.runtime_finalizing = 912,
	.interpreter_sysdict = 7576,
	.interpreter_generations = 7408,
	.interpreter_frozen = 7480,
	.generation_size = 24,
	.gc_head_size = 16,
	.thread_next = 8,
	.interpreter_threads = 7336,
	.thread_id = 184,
	.probe.thread_stack_top = 264,
	.chunk_size = 8,
	.gil_holder = 7744,
	.probe.thread_frame = 72,
	.code_size = 208,
	.probe.code_bytecode = 208,
	.probe.code_local_kinds = 104,
	.probe.code_qualname = 128,
	.probe.code_handlers = 40,
	.probe.code_nlocalsplus = 72,
	.probe.code_stacksize = 64,
	.probe.frameobject_frame = 24,
	.probe.generator_frame = 72,
	.probe.frame_previous = 8,
	.probe.frame_globals = 24,
	.probe.frame_locals = 80,
	.probe.frame_owner = 74,
	.probe.frame_namespace = 40,
	.probe.frame_function = 16,
	.probe.frame_code = 0,
	.probe.frame_instruction = 56,
	.probe.close_mask = 8,
	.probe.close_value = 8,
	.probe.resume_before_generator = 4,
	.probe.keys_log2_index_bytes = 9,
	.probe.keys_kind = 10,
	.probe.keys_indices = 32,
	.keys_entries_used = 24,
	.managed_dict = 24,
	.values_capacity = 0,
	.values_valid = 3,
	.values_items = 8,
	.free_threaded = 16,
	.stated = {
		{ 72, 7336 }, /* interpreter_state.threads_head */
		{ 104, 7576 }, /* interpreter_state.sysdict */
		{ 88, 7400 }, /* interpreter_state.gc */
		{ 88, 7400 }, /* interpreter_state.gc */
		{ 152, 7744 }, /* interpreter_state.gil_runtime_state_holder */
		{ 40, 936 }, /* runtime_state.interpreters_head */
		{ 32, 912 }, /* runtime_state.finalizing */
		{ 248, 184 }, /* thread_state.native_thread_id */
		{ 256, 256 }, /* thread_state.datastack_chunk */
		{ 208, 72 }, /* thread_state.current_frame */
		{ 192, 8 }, /* thread_state.next */
		{ 320, 8 }, /* interpreter_frame.previous */
		{ 328, 0 }, /* interpreter_frame.executable */
		{ 336, 56 }, /* interpreter_frame.instr_ptr */
		{ 344, 80 }, /* interpreter_frame.localsplus */
		{ 352, 74 }, /* interpreter_frame.owner */
		{ 400, 128 }, /* code_object.qualname */
		{ 424, 52 }, /* code_object.argcount */
		{ 440, 104 }, /* code_object.localspluskinds */
		{ 448, 208 }, /* code_object.co_code_adaptive */
		{ 464, 16 }, /* pyobject.size */
		{ 488, 24 }, /* type_object.tp_name */
		{ 504, 168 }, /* type_object.tp_flags */
		{ 552, 32 }, /* tuple_object.ob_item */
		{ 632, 32 }, /* dict_object.ma_keys */
		{ 640, 40 }, /* dict_object.ma_values */
		{ 704, 32 }, /* bytes_object.ob_sval */
		{ 720, 32 }, /* unicode_object.state */
		{ 736, 40 }, /* unicode_object.asciiobject_size */
	},
	.probe.opcode_roles = {
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 6, 5, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 9, 1, 1, 1, 4, 0, 0, 0, 0, 0, 0, 0, 0,
		2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 7, 1, 1,
		1, 1, 1, 1, 2, 3, 4, 1, 1, 1, 1, 1, 1, 7, 8, 1,
	},
	.opcodes = {
		0, 0, 0, 40, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 8, 24, 0, 0, 0, 0, 40, 0, 0, 0, 0, 0,
		0, 0, 24, 0, 0, 24, 8, 8, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 1, 8, 0, 8, 0, 0, 0, 10, 0, 0, 0, 0, 76,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 37, 0, 0, 0, 14,
		0, 0, 0, 8, 8, 8, 8, 0, 0, 8, 0, 0, 0, 32, 0, 0,
		0, 0, 0, 0, 0, 0, 8, 0, 6, 6, 6, 6, 6, 6, 6, 6,
		8, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40,
		24, 24, 24, 24, 24, 24, 24, 8, 8, 24, 24, 24, 24, 24, 24, 24,
		24, 24, 24, 24, 24, 24, 24, 24, 24, 8, 8, 8, 8, 8, 8, 8,
		8, 8, 8, 8, 8, 10, 10, 76, 76, 76, 76, 76, 76, 76, 76, 76,
		76, 76, 76, 76, 37, 37, 14, 14, 8, 8, 8, 8, 8, 32, 32, 32,
		8, 8, 24, 24, 24, 24, 24, 24, 8, 8, 8, 6, 6, 6, 6, 6,
		6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6,
		6, 6, 6, 6, 8, 0, 0, 6, 6, 24, 24, 8, 6, 6, 6, 6,
	},
},
