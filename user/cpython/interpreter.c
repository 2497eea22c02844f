#include "cpython/interpreter.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"

#define OPCODES 256
#define SECTION_BYTES_MAX (16 << 20)
#define METHODS_MAX 8

static const struct {
	const char *name;
	size_t member;
} wanted[] = {
	{ "_PyRuntime", offsetof(struct py_interpreter, statics.runtime) },
	{ "PyCode_Type", offsetof(struct py_interpreter, statics.code_type) },
	{ "PyFunction_Type", offsetof(struct py_interpreter, statics.function_type) },
	{ "_PyEval_EvalFrameDefault", offsetof(struct py_interpreter, evaluate) },
	{ "Py_Version", offsetof(struct py_interpreter, version_number) },
	{ "Py_NewRef", offsetof(struct py_interpreter, new_in_3_10) },
	{ "PyGen_Type", offsetof(struct py_interpreter, generator_type) },
	{ "PyCoro_Type", offsetof(struct py_interpreter, coroutine_type) },
	{ "PyTraceBack_Here", offsetof(struct py_interpreter, traceback_here) },
};

static void note_export(const struct symbol *symbol, void *interpreter)
{
	if (strncmp(symbol->name + (symbol->name[0] == '_'), "Py", 2) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!strcmp(symbol->name, wanted[i].name))
			memcpy((char *)interpreter + wanted[i].member, &symbol->address,
			       sizeof(symbol->address));
	}
}

/*
 * In the real table, the opcodes that this version leaves unused, and only they, share one handler.
 * Nearly all others have their own, unlike in the table of a switch, or of the JIT of 3.15.
 */
static bool is_dispatch_table(const uint64_t *handlers, const struct py_layout *layout)
{
	const uint8_t *roles = layout->probe.opcode_roles;
	const uint8_t *first_unused = memchr(roles, PY_OP_UNUSED, OPCODES);
	const uint64_t unknown = handlers[first_unused - roles];
	int used = 0, shared = 0;

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		int other = 0;

		if ((handlers[opcode] == unknown) != (roles[opcode] == PY_OP_UNUSED))
			return false;
		if (handlers[opcode] == unknown)
			continue;
		while (handlers[other] != handlers[opcode])
			other++;
		used++;
		shared += other != opcode;
	}
	return shared < used / 4;
}

/* Returns how many dispatch tables there are among the words, and keeps the last. */
static int find_dispatch_tables(struct py_interpreter *interpreter, const struct binary *binary,
				const uint64_t *words, size_t count)
{
	int tables = 0;

	for (size_t end = 1, run = 0; end <= count; end++) {
		run = binary__is_code(binary, words[end - 1]) ? run + 1 : 0;
		if (run < OPCODES ||
		    !is_dispatch_table(words + end - OPCODES, &interpreter->layout))
			continue;
		memcpy(interpreter->handlers, words + end - OPCODES, sizeof(interpreter->handlers));
		tables++;
	}
	return tables;
}

static bool is_name_at(const struct binary *binary, uint64_t address, const char *name)
{
	char found[16] = "";

	binary__read(binary, address, found, sizeof(found) - 1);
	return !strcmp(found, name);
}

/*
 * The interpreter has a table of the C function that goes in each slot of a type whose class
 * defines a special method. An entry begins with the method's name, the slot's offset and that
 * function. Returns it, or 0.
 */
static uint64_t find_slot_function(const struct binary *binary, const uint64_t *words, size_t count,
				   const char *method, uint64_t offset)
{
	for (size_t i = 0; i + 2 < count; i++) {
		if (words[i + 1] == offset && binary__is_code(binary, words[i + 2]) &&
		    is_name_at(binary, words[i], method))
			return words[i + 2];
	}
	return 0;
}

/* Returns how many dispatch tables the section holds. */
static int scan_section(struct py_interpreter *interpreter, const struct binary *binary,
			const Elf64_Shdr *section)
{
	const struct py_layout *layout = &interpreter->layout;
	const size_t count = section->sh_size / sizeof(uint64_t);
	uint64_t *words =
		section->sh_size <= SECTION_BYTES_MAX ? malloc(section->sh_size + 1) : NULL;
	int tables = 0;

	if (words && binary__read_pointers(binary, section->sh_addr, words, count)) {
		if (py_layout__has_data_stack(layout))
			tables = find_dispatch_tables(interpreter, binary, words, count);
		if (!interpreter->slot_call) {
			interpreter->slot_call = find_slot_function(
				binary, words, count, "__call__", layout->probe.type_call);
			interpreter->slot_setattro = find_slot_function(
				binary, words, count, "__setattr__", layout->type_setattro);
		}
	}
	free(words);
	return tables;
}

static bool find_tables(struct py_interpreter *interpreter, const struct binary *binary)
{
	int tables = 0;

	array__for_each(section, &binary->sections) {
		/* BOLT renames sections, so any that is named like one with data will do. */
		if (section->header.sh_type == SHT_PROGBITS && strstr(section->name, "data"))
			tables += scan_section(interpreter, binary, &section->header);
	}
	return tables == py_layout__has_data_stack(&interpreter->layout) &&
	       interpreter->slot_call && interpreter->slot_setattro;
}

static uint64_t pointer_at(const struct binary *binary, uint64_t address)
{
	uint64_t pointer;

	return binary__read_pointers(binary, address, &pointer, 1) ? pointer : 0;
}

/* The type of code objects states their size, which shows whether this build has our layout. */
static bool check_code_type(struct py_interpreter *interpreter, const struct binary *binary)
{
	const struct py_layout *layout = &interpreter->layout;
	const uint64_t type = interpreter->statics.code_type;

	interpreter->code_dealloc = pointer_at(binary, type + layout->type_dealloc);
	return pointer_at(binary, type + layout->probe.type_basicsize) == layout->code_size &&
	       binary__is_code(binary, interpreter->code_dealloc);
}

static uint64_t close_method(const struct py_layout *layout, const struct binary *binary,
			     uint64_t type)
{
	struct {
		uint64_t name, function, flags, doc;
	} methods[METHODS_MAX];

	if (!binary__read_pointers(binary, pointer_at(binary, type + layout->type_methods),
				   &methods[0].name, sizeof(methods) / (sizeof(uint64_t))))
		return 0;
	for (size_t i = 0; i < METHODS_MAX && methods[i].name; i++) {
		if (is_name_at(binary, methods[i].name, "close"))
			return methods[i].function;
	}
	return 0;
}

/* 3.10 has its version only as text. */
static void find_version_text(struct py_interpreter *interpreter, const struct binary *binary)
{
	const struct section *section =
		binary__section(binary, ".bolt.org.rodata") ?: binary__section(binary, ".rodata");
	const size_t size = section ? MIN(section->header.sh_size, SECTION_BYTES_MAX) : 0;
	char *text = size ? calloc(size + 1, 1) : NULL;
	const size_t got = text ? binary__read(binary, section->header.sh_addr, text, size) : 0;

	strcpy(interpreter->version, "3.10");
	for (size_t at = 0; at < got; at += strlen(text + at) + 1) {
		const char *version = strstr(text + at, "3.10."); /* it may be the tail of a path */

		if (version &&
		    (!fnmatch("3.10.[0-9]", version, 0) || !fnmatch("3.10.[0-9][0-9]", version, 0)))
			snprintf(interpreter->version, sizeof(interpreter->version), "%.8s",
				 version);
	}
	free(text);
}

static const struct py_layout *identify(struct py_interpreter *interpreter,
					const struct binary *binary)
{
	uint8_t version[4] = { 0 }; /* PY_VERSION_HEX, little-endian */

	if (!interpreter->version_number && interpreter->new_in_3_10) {
		find_version_text(interpreter, binary);
		return py_layout__find(3, 10);
	}
	if (interpreter->version_number &&
	    binary__read(binary, interpreter->version_number, version, sizeof(version)))
		snprintf(interpreter->version, sizeof(interpreter->version), "%d.%d.%d", version[3],
			 version[2], version[1]);
	return py_layout__find(version[3], version[2]);
}

static int examine(struct py_interpreter *interpreter, const struct binary *binary,
		   struct execprof_error *why)
{
	const struct py_layout *table = identify(interpreter, binary);
	struct py_layout *layout = &interpreter->layout;
	uint64_t *ends = interpreter->generator_ends;
	__u64 runtime[128] = { 0 };

	if (!table)
		return error__set(
			why,
			"Python %s (%s) is not supported; run the program on CPython " PY_SUPPORTED
			", or name C functions with --native",
			interpreter->version_number ? interpreter->version : "3.9 or older",
			binary->path);
	binary__read(binary, interpreter->statics.runtime, runtime, sizeof(runtime));
	if (table->free_threaded && runtime[table->free_threaded / sizeof(runtime[0])] == 1)
		table = py_layout__find_free_threaded(table->probe.minor);
	if (!table)
		return error__set(
			why,
			"free-threaded Python %s (%s) is not supported; run the program on 3.14t or on a build with the GIL, or name C functions with --native",
			interpreter->version, binary->path);
	*layout = *table;
	if (!interpreter->statics.runtime || !interpreter->statics.function_type ||
	    !interpreter->traceback_here || !py_layout__fit(layout, runtime, sizeof(runtime)) ||
	    !check_code_type(interpreter, binary) || !find_tables(interpreter, binary))
		return error__set(
			why,
			"this build of Python %s (%s) is not supported: its objects or its dispatch table are unusual; use a release build with computed gotos or tail calls",
			interpreter->version, binary->path);
	if (layout->probe.close_mask) {
		ends[0] = pointer_at(binary, interpreter->generator_type + layout->type_dealloc);
		ends[1] = close_method(layout, binary, interpreter->generator_type);
		ends[2] = close_method(layout, binary, interpreter->coroutine_type);
	}
	return 0;
}

enum py_finding py_interpreter__find(struct py_interpreter *interpreter,
				     const struct binary *binary, enum symbol_scope scope,
				     struct execprof_error *why)
{
	*interpreter = (struct py_interpreter){ 0 };
	symbols__for_each(binary, scope, note_export, interpreter);
	if (!interpreter->evaluate || !interpreter->statics.code_type)
		return PY_ABSENT;
	return examine(interpreter, binary, why) ? PY_REFUSED : PY_FOUND;
}
