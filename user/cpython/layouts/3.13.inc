/* CPython 3.13, from generate.c. */
{
	.probe.minor = 13,
	.probe.object_type = 8,
	.probe.object_size = 16,
	.probe.bytes_data = 32,
	.probe.tuple_items = 24,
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
	.type_shared_keys = 880,
	.list_items = 24,
	.int_digits = 24,
	.int_tag_bits = 3,
	.method_self = 24,
	.descriptor_member = 40,
	.member_offset = 16,
	.probe.function_qualname = 40,
	.probe.function_closure = 72,
	.code_extra = 192,
	.code_variables = 96,
	.code_nfreevars = 88,
	.runtime_interpreter = 640,
	.runtime_finalizing = 608,
	.interpreter_sysdict = 7640,
	.interpreter_generations = 7424,
	.interpreter_frozen = 7504,
	.generation_size = 24,
	.gc_head_size = 16,
	.thread_next = 8,
	.interpreter_threads = 7344,
	.thread_id = 160,
	.probe.thread_stack_top = 240,
	.chunk_size = 8,
	.gil_holder = 7760,
	.probe.thread_frame = 72,
	.code_size = 200,
	.probe.code_bytecode = 200,
	.probe.code_local_kinds = 104,
	.probe.code_qualname = 128,
	.probe.code_handlers = 40,
	.probe.code_nlocalsplus = 72,
	.probe.code_stacksize = 64,
	.probe.frameobject_frame = 24,
	.probe.generator_frame = 72,
	.probe.frame_previous = 8,
	.probe.frame_globals = 24,
	.probe.frame_locals = 72,
	.probe.frame_owner = 70,
	.probe.frame_namespace = 40,
	.probe.frame_function = 16,
	.probe.frame_code = 0,
	.probe.frame_instruction = 56,
	.probe.close_mask = 4,
	.probe.close_value = 4,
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
		{ 72, 7344 }, /* interpreter_state.threads_head */
		{ 96, 7640 }, /* interpreter_state.sysdict */
		{ 80, 7400 }, /* interpreter_state.gc */
		{ 80, 7400 }, /* interpreter_state.gc */
		{ 144, 7760 }, /* interpreter_state.gil_runtime_state_holder */
		{ 40, 632 }, /* runtime_state.interpreters_head */
		{ 32, 608 }, /* runtime_state.finalizing */
		{ 200, 160 }, /* thread_state.native_thread_id */
		{ 208, 232 }, /* thread_state.datastack_chunk */
		{ 184, 72 }, /* thread_state.current_frame */
		{ 168, 8 }, /* thread_state.next */
		{ 232, 8 }, /* interpreter_frame.previous */
		{ 240, 0 }, /* interpreter_frame.executable */
		{ 248, 56 }, /* interpreter_frame.instr_ptr */
		{ 256, 72 }, /* interpreter_frame.localsplus */
		{ 264, 70 }, /* interpreter_frame.owner */
		{ 296, 128 }, /* code_object.qualname */
		{ 320, 52 }, /* code_object.argcount */
		{ 336, 104 }, /* code_object.localspluskinds */
		{ 344, 200 }, /* code_object.co_code_adaptive */
		{ 352, 16 }, /* pyobject.size */
		{ 376, 24 }, /* type_object.tp_name */
		{ 392, 168 }, /* type_object.tp_flags */
		{ 408, 24 }, /* tuple_object.ob_item */
		{ 456, 32 }, /* dict_object.ma_keys */
		{ 464, 40 }, /* dict_object.ma_values */
		{ 528, 32 }, /* bytes_object.ob_sval */
		{ 544, 32 }, /* unicode_object.state */
		{ 560, 40 }, /* unicode_object.asciiobject_size */
	},
	.probe.opcode_roles = {
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 8, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 6, 5, 3, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 9, 1, 1, 1, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 1, 1, 3,
		3, 4, 1, 1, 1, 1, 1, 7, 1, 1, 1, 1, 1, 1, 7, 0,
	},
	.opcodes = {
		0, 0, 0, 8, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 8, 24, 0, 0, 0, 0, 8, 0, 0,
		0, 0, 0, 0, 0, 24, 0, 0, 0, 0, 8, 8, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 6, 1, 8, 0, 0, 0, 0, 10, 0, 0,
		0, 0, 76, 0, 0, 0, 0, 0, 0, 0, 0, 37, 0, 14, 0, 0,
		0, 8, 8, 8, 8, 0, 0, 0, 8, 0, 0, 0, 32, 0, 0, 0,
		0, 0, 0, 0, 0, 8, 0, 6, 6, 6, 6, 6, 6, 6, 6, 6,
		6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6,
		6, 6, 6, 6, 6, 0, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8,
		8, 8, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24,
		24, 24, 24, 24, 24, 24, 8, 8, 8, 8, 8, 8, 8, 8, 8, 76,
		76, 76, 76, 76, 76, 76, 76, 76, 76, 76, 76, 37, 37, 14, 14, 0,
		8, 32, 32, 32, 8, 8, 24, 24, 24, 24, 24, 24, 8, 8, 8, 6,
		6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 0, 6, 6, 0,
		0, 0, 6, 6, 24, 0, 0, 6, 6, 6, 6, 6, 6, 6, 6, 6,
	},
},
