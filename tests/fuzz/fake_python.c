/* The part of fake_python.h that lays the objects out. */
#include "fake_python.h"

#include <string.h>
#include <sys/param.h>

#include "cpython/code.h"

#define VERSIONS 6
#define BEFORE_OBJECT 32 /* the collector's links, and the pointers to a managed dict */
#define TYPE_BYTES 896
#define INSTANCE_BYTES 24
#define FUNCTION_DICT 88
#define ENTRIES_MAX 12
#define LOCALS 4
#define CO_GENERATOR 0x20
#define GLIBC_PTHREAD_TID 0x2d0
#define CHUNK_BYTES 16384

const struct fake_definition fake_definitions[FUNCTIONS] = {
	{ "no_grad.<locals>.decorate",
	  CLASS_PIPELINE,
	  PY_CO_OPTIMIZED | PY_CO_VARARGS,
	  { "func" } },
	{ "Painter.__call__",
	  CLASS_PIPELINE,
	  PY_CO_OPTIMIZED,
	  { "encode_prompt", "unet", "step", "helper" } },
	{ "Painter.encode_prompt", CLASS_PIPELINE, PY_CO_OPTIMIZED, { "unet" } },
	{ "Painter.helper", CLASS_PIPELINE, PY_CO_OPTIMIZED, { "decode", "work" } },
	{ "Painter.register_to_config", CLASS_PIPELINE, PY_CO_OPTIMIZED, { "setattr" } },
	{ "Net.forward", CLASS_NET, PY_CO_OPTIMIZED, { "work" } },
	{ "Vae.decode", CLASS_VAE, PY_CO_OPTIMIZED, { "work" } },
	{ "Scheduler.step", CLASS_SCHEDULER, PY_CO_OPTIMIZED, { "work" } },
	{ "work", CLASS_NONE, PY_CO_OPTIMIZED, { "print" } },
	{ "g\xe9n\xe9rer", CLASS_NONE, PY_CO_OPTIMIZED | CO_GENERATOR, { "work" } },
	{ "<module>", CLASS_NONE, 0, { "pipeline" } },
};

static const char *const class_names[CLASSES] = { "NoneType", "Painter", "Net", "Vae",
						  "Scheduler" };

struct entry {
	const char *key; /* NULL ends a list */
	uint64_t value;
};

struct builder {
	struct fake_python *python;
	const struct py_layout *layout;
	const struct py_probe_layout *probe;
	uint64_t next;
	uint64_t type, str, dict, tuple;
	uint64_t young, last_tracked; /* the head of that generation, and its end */
};

/* --- Memory --- */

static uint64_t allocate(struct builder *builder, size_t size)
{
	struct fake_python *python = builder->python;
	const uint64_t object = builder->next + BEFORE_OBJECT;

	require(python->object_count < ARRAY_SIZE(python->objects));
	python->objects[python->object_count++] = object;
	builder->next = roundup(object + size, 16);
	return object;
}

static void set_bytes(struct builder *builder, uint64_t address, const void *bytes, size_t size)
{
	struct fake_python *python = builder->python;

	fake_process__write(address, bytes, size);
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		require(python->word_count < ARRAY_SIZE(python->words));
		python->words[python->word_count++] = address + done;
	}
}

static void set(struct builder *builder, uint64_t address, uint64_t value)
{
	set_bytes(builder, address, &value, sizeof(value));
}

/* An offset of 0 is one that this version lacks. */
static void set_field(struct builder *builder, uint64_t object, int offset, uint64_t value)
{
	if (offset)
		set(builder, object + offset, value);
}

static void set_int(struct builder *builder, uint64_t object, int offset, uint32_t value)
{
	if (offset)
		set_bytes(builder, object + offset, &value, sizeof(value));
}

static uint64_t new_object(struct builder *builder, uint64_t type, size_t size)
{
	const uint64_t object = allocate(builder, size);

	set(builder, object + builder->probe->object_type, type);
	return object;
}

static void link_nodes(struct builder *builder, uint64_t before, uint64_t after)
{
	set(builder, before, after);
	set(builder, after + sizeof(uint64_t), before);
}

static uint64_t track(struct builder *builder, uint64_t object)
{
	link_nodes(builder, builder->last_tracked, object - builder->layout->gc_head_size);
	builder->last_tracked = object - builder->layout->gc_head_size;
	return object;
}

/* --- Containers --- */

static uint64_t new_str(struct builder *builder, const char *text)
{
	const bool ascii = text__is_safe(text, false);
	const int data =
		ascii ? builder->probe->str_ascii_data : builder->layout->probe.str_wide_data;
	const uint64_t str = allocate(builder, data + strlen(text) + 1);

	fake_process__write(str + builder->probe->object_type, &builder->str, sizeof(builder->str));
	set(builder, str + builder->layout->probe.str_length, strlen(text));
	set_int(builder, str, builder->probe->str_state,
		PY_STR_COMPACT | (ascii ? PY_STR_ASCII : 0) | 1 << 2);
	set_bytes(builder, str + data, text, strlen(text));
	return str;
}

static uint64_t new_sequence(struct builder *builder, uint64_t type, int data, const void *items,
			     size_t count, size_t item_size)
{
	const uint64_t object = new_object(builder, type, data + count * item_size);

	set(builder, object + builder->probe->object_size, count);
	set_bytes(builder, object + data, items, count * item_size);
	return object;
}

static uint64_t new_bytes(struct builder *builder, const char *bytes)
{
	return new_sequence(builder, builder->type, builder->probe->bytes_data, bytes,
			    strlen(bytes), 1);
}

static uint64_t new_tuple(struct builder *builder, const uint64_t *items, size_t count)
{
	return new_sequence(builder, builder->tuple, builder->probe->tuple_items, items, count,
			    sizeof(*items));
}

static uint64_t new_keys(struct builder *builder, const struct entry *entries)
{
	const struct py_probe_layout *probe = builder->probe;
	const size_t words = probe->keys_size ? 3 : 2, index_bytes = 16;
	size_t count = 0;
	uint64_t keys;

	while (entries[count].key)
		count++;
	keys = allocate(builder, probe->keys_indices + index_bytes + count * words * 8);
	set_field(builder, keys, probe->keys_size, index_bytes);
	set_int(builder, keys, probe->keys_log2_index_bytes, 4 | (PY_KEYS_GENERAL + 1) << 8);
	set(builder, keys + builder->layout->probe.keys_entries_used, count);
	for (size_t i = 0; i < count; i++) {
		const uint64_t end = keys + probe->keys_indices + index_bytes + (i + 1) * words * 8;

		set(builder, end - 16, new_str(builder, entries[i].key));
		set(builder, end - 8, entries[i].value);
	}
	return keys;
}

static uint64_t fill_dict(struct builder *builder, uint64_t dict, const struct entry *entries)
{
	set(builder, dict + builder->probe->dict_keys, new_keys(builder, entries));
	set(builder, dict + builder->layout->probe.dict_values, 0);
	set(builder, dict + builder->layout->dict_used, 1);
	return dict;
}

static uint64_t new_dict(struct builder *builder, const struct entry *entries)
{
	return fill_dict(builder, new_object(builder, builder->dict, 48), entries);
}

/* --- Classes --- */

static uint64_t new_type(struct builder *builder, const char *name, uint64_t flags, uint64_t base)
{
	const struct py_layout *layout = builder->layout;
	const uint64_t type =
		new_object(builder, builder->type ?: builder->next + BEFORE_OBJECT, TYPE_BYTES);
	const uint64_t text = allocate(builder, strlen(name) + 1);

	set_bytes(builder, text, name, strlen(name));
	set(builder, type + layout->type_name, text);
	set(builder, type + layout->probe.type_flags, flags);
	set(builder, type + layout->probe.type_basicsize, INSTANCE_BYTES);
	if (builder->tuple)
		set(builder, type + layout->type_mro,
		    new_tuple(builder, (uint64_t[]){ type, base }, base ? 2 : 1));
	return type;
}

static uint64_t new_with_dict(struct builder *builder, uint64_t type, const struct entry *entries)
{
	const uint64_t object = new_object(builder, type, INSTANCE_BYTES);

	set(builder, type + builder->layout->probe.type_dictoffset, 16);
	set(builder, object + 16, new_dict(builder, entries));
	return track(builder, object);
}

/* With its attributes in a bare array, where the version has those. */
static uint64_t new_instance(struct builder *builder, uint64_t type, const struct entry *entries)
{
	const struct py_layout *layout = builder->layout;
	uint64_t object, values;
	uint32_t count = 0;

	if (!layout->probe.managed_dict)
		return new_with_dict(builder, type, entries);
	object = new_object(builder, type, INSTANCE_BYTES + (1 + ENTRIES_MAX) * 8);
	values = object + INSTANCE_BYTES;
	set(builder, type + layout->probe.type_flags, PY_TYPE_MANAGED_DICT | PY_TYPE_INLINE_VALUES);
	set(builder, type + layout->probe.type_shared_keys, new_keys(builder, entries));
	for (; entries[count].key; count++)
		set(builder, values + layout->probe.values_items + count * 8, entries[count].value);
	set(builder, object - layout->probe.managed_dict, 0);
	if (layout->probe.values_items)
		set(builder, values, count | 1ULL << 8 * layout->probe.values_valid);
	else
		set(builder, object - layout->probe.managed_values,
		    values - (layout->probe.managed_values == layout->probe.managed_dict));
	return track(builder, object);
}

/* --- Functions --- */

static const char *plain_name(enum fake_function function)
{
	const char *qualname = fake_definitions[function].qualname, *dot = strrchr(qualname, '.');

	return dot ? dot + 1 : qualname;
}

/* Returns the new count of units. */
static size_t emit(const struct py_layout *layout, uint8_t *code, size_t units,
		   enum py_operand operand, uint8_t argument)
{
	for (int opcode = 0; opcode < 256; opcode++) {
		if (PY_OPCODE_OPERAND(layout->opcodes[opcode]) != operand)
			continue;
		code[2 * units] = opcode;
		code[2 * units + 1] = argument;
		return units + 1 + PY_OPCODE_CACHES(layout->opcodes[opcode]);
	}
	return units;
}

/* A loop that loads each of its names. */
static uint64_t new_bytecode(struct builder *builder, const char *const *loads)
{
	const struct py_layout *layout = builder->layout;
	uint8_t bytes[128] = { 0 };
	size_t units = emit(layout, bytes, 0, PY_ARG_EXTENDED, 0), count = 0;
	uint64_t names[ARRAY_SIZE(fake_definitions->loads)], code;

	for (; loads[count]; count++) {
		names[count] = new_str(builder, loads[count]);
		units = emit(layout, bytes, units, PY_ARG_GLOBAL_AND_FLAG, count << 1);
	}
	units = emit(layout, bytes, units, PY_ARG_BACKWARD, units);
	code = new_object(builder, builder->python->py.code_type, layout->code_size + 2 * units);
	if (builder->probe->code_bytecode) {
		set(builder, code + builder->probe->object_size, units);
		set_bytes(builder, code + builder->probe->code_bytecode, bytes, 2 * units);
	}
	set(builder, code + layout->probe.code_names, new_tuple(builder, names, count));
	return code;
}

/* The script has all the others among its constants, and the helper has `work`. */
static uint64_t new_code(struct builder *builder, enum fake_function function, uint64_t file)
{
	const struct fake_definition *definition = &fake_definitions[function];
	const struct py_probe_layout *probe = builder->probe;
	const uint64_t code = new_bytecode(builder, definition->loads);
	const bool in_cell = function == FUNCTION_HELPER;
	const uint64_t cell_arguments = allocate(builder, sizeof(uint64_t));

	set(builder, code, 1);
	set_int(builder, code, probe->code_flags, definition->flags);
	set_int(builder, code, probe->code_argcount, !(definition->flags & PY_CO_VARARGS));
	set_int(builder, code, probe->code_kwonlyargcount, 0);
	set_int(builder, code, probe->code_first_line, FAKE_FIRST_LINE);
	set_int(builder, code, probe->code_nlocals, 0);
	set_int(builder, code, probe->code_nlocalsplus, LOCALS);
	set_field(builder, code, probe->code_name, new_str(builder, plain_name(function)));
	set_field(builder, code, probe->code_qualname, new_str(builder, definition->qualname));
	set_field(builder, code, probe->code_file, file);
	set_field(builder, code, probe->code_handlers, new_bytes(builder, "\x82\x03\x09\x01"));
	set_field(builder, code, probe->code_local_kinds, new_bytes(builder, in_cell ? "@" : " "));
	set_field(builder, code, probe->code_cells, new_tuple(builder, &file, in_cell));
	set_field(builder, code, probe->code_cell_arguments, in_cell ? cell_arguments : 0);
	/* Two instructions a line, from the one after the first. */
	set(builder, code + builder->layout->code_lines,
	    new_bytes(builder,
		      probe->code_bytecode ? "\xd9\x01\x01\xe9\x02\xf9" : "\4\1\4\1\4\x80"));
	return code;
}

static void define_functions(struct builder *builder)
{
	struct fake_python *python = builder->python;
	const struct py_probe_layout *probe = builder->probe;
	const uint64_t file = new_str(builder, "script.py");

	for (int i = 0; i < FUNCTIONS; i++)
		python->codes[i] = new_code(builder, i, file);
	for (int i = 0; i < FUNCTIONS; i++) {
		const uint64_t function = new_object(builder, python->py.function_type, 96);
		const enum fake_function named = i == FUNCTION_WRAPPER ? FUNCTION_CALL : i;

		python->functions[i] = track(builder, function);
		set(builder, python->codes[i] + builder->layout->code_consts,
		    i == FUNCTION_SCRIPT
			    ? new_tuple(builder, python->codes, FUNCTION_SCRIPT)
			    : new_tuple(builder,
					i == FUNCTION_HELPER ? &python->codes[FUNCTION_WORK]
							     : &file,
					1));
		set(builder, function + probe->function_code, python->codes[i]);
		set(builder, function + probe->function_globals, python->globals);
		set(builder, function + probe->function_name,
		    py__field(&python->py, python->codes[named], probe->code_name));
		set_field(builder, function, probe->function_qualname,
			  new_str(builder, fake_definitions[named].qualname));
	}
	set(builder, python->py.function_type + builder->layout->probe.type_dictoffset,
	    FUNCTION_DICT);
	set(builder, python->functions[FUNCTION_WRAPPER] + FUNCTION_DICT,
	    new_dict(builder, (struct entry[]){ { "__wrapped__", python->functions[FUNCTION_CALL] },
						{ 0 } }));
	python->frame_size = probe->frame_locals + LOCALS * sizeof(uint64_t);
}

/* --- The script --- */

static void define_class(struct builder *builder, enum fake_class class, uint64_t base)
{
	struct fake_python *python = builder->python;
	struct entry entries[ENTRIES_MAX] = { { "__module__", new_str(builder, "__main__") } };
	size_t count = 1;

	for (int i = FUNCTION_CALL; class != CLASS_NONE && i < FUNCTIONS; i++) {
		const uint64_t function =
			python->functions[i == FUNCTION_CALL ? FUNCTION_WRAPPER : i];

		if (fake_definitions[i].owner == class)
			entries[count++] = (struct entry){ plain_name(i), function };
	}
	python->types[class] = new_type(builder, class_names[class], 0, base);
	set(builder, python->types[class] + builder->layout->probe.type_dict,
	    new_dict(builder, entries));
}

static void make_pipeline(struct builder *builder)
{
	struct fake_python *python = builder->python;
	uint64_t *instances = python->instances;
	const uint64_t none = new_object(builder, python->types[CLASS_NONE], 16);
	const struct entry compiled[] = { { "_orig_mod", none }, { 0 } };
	const struct entry parts[] = {
		{ "unet", new_instance(builder, python->types[CLASS_NET], compiled + 1) },
		{ "vae",
		  new_with_dict(
			  builder, python->types[CLASS_VAE],
			  (struct entry[]){ { "_modules", new_dict(builder, compiled) }, { 0 } }) },
		{ "scheduler",
		  new_with_dict(builder, python->types[CLASS_SCHEDULER], compiled + 1) },
		{ "refiner", none },
		{ 0 },
	};
	struct entry attributes[ENTRIES_MAX] = { { "_internal_dict", new_dict(builder, parts) } };

	memcpy(attributes + 1, parts, sizeof(parts));
	instances[CLASS_NONE] = none;
	instances[CLASS_PIPELINE] =
		new_instance(builder, python->types[CLASS_PIPELINE], attributes);
	for (int class = CLASS_NET; class < CLASSES; class ++)
		instances[class] = parts[class - CLASS_NET].value;
	python->arguments = new_tuple(builder, &instances[CLASS_PIPELINE], 1);
	python->cell = new_object(builder, builder->type, 24);
	set(builder, python->cell + builder->probe->cell_value, instances[CLASS_PIPELINE]);
}

static void run_script(struct builder *builder)
{
	struct fake_python *python = builder->python;
	const uint64_t base = new_type(builder, "DiffusionPipeline", 0, 0);
	const uint64_t holder = new_object(builder, new_type(builder, "staticmethod", 0, 0), 24);
	uint64_t script, modules;

	python->globals = new_object(builder, builder->dict, 48);
	define_functions(builder);
	for (int class = 0; class < CLASSES; class ++)
		define_class(builder, class, class == CLASS_PIPELINE ? base : 0);
	make_pipeline(builder);
	set(builder, holder + builder->probe->object_size, python->functions[FUNCTION_WORK]);
	fill_dict(builder, python->globals,
		  (struct entry[]){ { "__name__", new_str(builder, "__main__") },
				    { "Painter", python->types[CLASS_PIPELINE] },
				    { "work", holder },
				    { 0 } });
	script = new_with_dict(builder, new_type(builder, "module", 0, 0),
			       (struct entry[]){ { 0 } });
	set(builder, script + 16, python->globals);
	modules = new_dict(
		builder,
		(struct entry[]){ { "__main__", script }, { "diffusers", script }, { 0 } });
	set(builder, python->interpreter + builder->layout->interpreter_sysdict,
	    new_dict(builder, (struct entry[]){ { "modules", modules }, { 0 } }));
}

/* --- The interpreter --- */

static void start_threads(struct builder *builder)
{
	struct fake_python *python = builder->python;
	const struct py_layout *layout = builder->layout;
	const struct py_probe_layout *probe = builder->probe;
	uint64_t link = python->interpreter + layout->interpreter_threads;

	for (int i = 0; i < FAKE_THREADS; i++) {
		struct fake_thread *thread = &python->threads[i];
		const uint64_t pthread = allocate(builder, GLIBC_PTHREAD_TID + 8);
		const uint64_t cframe = allocate(builder, 16);

		thread->state = allocate(builder, 256);
		thread->current =
			(probe->thread_cframe ? cframe : thread->state) + probe->thread_frame;
		set(builder, link, thread->state);
		link = thread->state + layout->thread_next;
		set_field(builder, thread->state, probe->thread_cframe, cframe);
		set_int(builder, pthread, GLIBC_PTHREAD_TID, FAKE_FIRST_TID + i);
		set(builder, thread->state + layout->thread_id,
		    py_layout__has_data_stack(layout) ? (uint64_t)FAKE_FIRST_TID + i : pthread);
		set(builder, thread->current, 0);
		builder->next = roundup(builder->next, 4096);
		set_field(builder, builder->next, layout->chunk_size, CHUNK_BYTES);
		thread->base = allocate(builder, (FAKE_DEPTH_MAX + 1) * python->frame_size);
		for (int depth = 0; depth < FAKE_DEPTH_MAX; depth++) {
			const uint64_t frame = fake_python__frame(python, i, depth);

			set(builder, frame + probe->frame_code, 0);
			set(builder, frame + probe->frame_previous, 0);
			set(builder, frame + probe->frame_instruction, 0);
			set(builder, frame + probe->frame_locals, 0);
			set_int(builder, frame, probe->frame_owner, PY_FRAME_OF_THREAD);
		}
	}
	set(builder, link, 0);
	set_field(builder, probe->minor == 11 ? python->py.address : python->interpreter,
		  layout->gil_holder, python->threads[0].state);
}

static void build(struct fake_python *python, const struct py_layout *layout)
{
	static struct process process = { .pidfd = -1, .directory = -1 };
	struct builder state = { python, layout, &layout->probe, FAKE_BASE }, *builder = &state;

	memset(fake_process.memory, 0, FAKE_BYTES);
	python->py = (struct py_runtime){ &process, layout, allocate(builder, 1024) };
	python->interpreter = allocate(builder, 8192);
	set(builder, python->py.address + layout->runtime_interpreter, python->interpreter);
	set(builder, python->py.address + layout->runtime_finalizing, 0);
	builder->young = builder->last_tracked =
		python->interpreter + layout->interpreter_generations;
	for (int generation = 1; generation <= PY_GENERATIONS; generation++) {
		const uint64_t head =
			generation < PY_GENERATIONS
				? builder->young + generation * layout->generation_size
				: python->interpreter + layout->interpreter_frozen;

		link_nodes(builder, head, head);
	}
	builder->type = new_type(builder, "type", PY_TYPE_TYPE, 0);
	builder->tuple = new_type(builder, "tuple", PY_TYPE_TUPLE, 0);
	builder->str = new_type(builder, "str", PY_TYPE_STR, 0);
	builder->dict = new_type(builder, "dict", PY_TYPE_DICT, 0);
	python->py.code_type = new_type(builder, "code", 0, 0);
	python->py.function_type = new_type(builder, "function", 0, 0);
	run_script(builder);
	link_nodes(builder, builder->last_tracked, builder->young);
	start_threads(builder);
}

struct fake_python *fake_python__start(struct input *input)
{
	static struct fake_python built[VERSIONS], python;
	static uint8_t memories[VERSIONS][FAKE_BYTES];
	const size_t version = input__choice(input, VERSIONS);

	require(!py_layout__find(3, 10 + VERSIONS)); /* a new one belongs here too */
	fake_process__restart();
	if (!built[version].interpreter) {
		build(&built[version], py_layout__find(3, 10 + (int)version));
		memcpy(memories[version], fake_process.memory, FAKE_BYTES);
		fake_process__restart();
	}
	memcpy(fake_process.memory, memories[version], FAKE_BYTES);
	python = built[version];
	return &python;
}
