#include "cpython/interpreter.h"

#include <string.h>

#include "base/error.h"
#include "target/symbols.h"

#define OPCODES 256
#define TABLE_SECTION_MAX (16 << 20)

struct exports {
	uint64_t eval;
	uint64_t version;
	uint64_t runtime;
	uint64_t code_type;
	uint64_t function_type;
	uint64_t traceback_here;
	uint64_t trace_refs;
};

static const struct {
	const char *name;
	size_t member;
} wanted[] = {
	{ "PyEval_EvalCode", offsetof(struct exports, eval) },
	{ "Py_Version", offsetof(struct exports, version) },
	{ "_PyRuntime", offsetof(struct exports, runtime) },
	{ "PyCode_Type", offsetof(struct exports, code_type) },
	{ "PyFunction_Type", offsetof(struct exports, function_type) },
	{ "PyTraceBack_Here", offsetof(struct exports, traceback_here) },
	{ "_Py_ForgetReference", offsetof(struct exports, trace_refs) },
};

static void note_export(const struct symbol *symbol, void *exports)
{
	if (strncmp(symbol->name + (symbol->name[0] == '_'), "Py", 2) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!strcmp(symbol->name, wanted[i].name))
			memcpy((char *)exports + wanted[i].member, &symbol->address,
			       sizeof(symbol->address));
	}
}

/* In the real table, the opcodes that this version leaves unused, and only they, share a handler.
 */
static bool is_dispatch_table(const uint64_t *handlers, const struct py_layout *layout)
{
	const uint8_t *roles = layout->probe.opcode_roles;
	const uint8_t *first_unused = memchr(roles, PY_OP_UNUSED, OPCODES);
	const uint64_t unknown = handlers[first_unused - roles];

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		if ((handlers[opcode] == unknown) != (roles[opcode] == PY_OP_UNUSED))
			return false;
	}
	return true;
}

/* Returns how many dispatch tables the section holds, and keeps the last. */
static int scan_section(struct py_interpreter *interpreter, const struct binary *binary,
			const Elf64_Shdr *section)
{
	const size_t count = section->sh_size / sizeof(uint64_t);
	uint64_t *words =
		section->sh_size <= TABLE_SECTION_MAX ? malloc(section->sh_size + 1) : NULL;
	int tables = 0;

	if (words && binary__read_pointers(binary, section->sh_addr, words, count)) {
		for (size_t end = 1, run = 0; end <= count; end++) {
			run = binary__is_code(binary, words[end - 1]) ? run + 1 : 0;
			if (run < OPCODES ||
			    !is_dispatch_table(words + end - OPCODES, interpreter->layout))
				continue;
			memcpy(interpreter->handlers, words + end - OPCODES,
			       sizeof(interpreter->handlers));
			tables++;
		}
	}
	free(words);
	return tables;
}

static bool find_dispatch_table(struct py_interpreter *interpreter, const struct binary *binary)
{
	static const char *const homes[] = { ".data.rel.ro", ".rodata", ".data" };
	int tables = 0;

	for (size_t i = 0; !tables && i < ARRAY_SIZE(homes); i++) {
		const struct section *section = binary__section(binary, homes[i]);

		if (section)
			tables = scan_section(interpreter, binary, &section->header);
	}
	return tables == 1;
}

/* The type of code objects states their size, which shows whether this build has our layout. */
static bool check_code_type(struct py_interpreter *interpreter, const struct binary *binary)
{
	const struct py_layout *layout = interpreter->layout;
	uint64_t type[16];

	if (!binary__read_pointers(binary, interpreter->code_type, type, ARRAY_SIZE(type)))
		return false;
	interpreter->code_dealloc = type[layout->type_dealloc / sizeof(type[0])];
	return type[layout->type_basicsize / sizeof(type[0])] == layout->probe.code_bytecode &&
	       binary__is_code(binary, interpreter->code_dealloc);
}

static int examine(struct py_interpreter *interpreter, const struct binary *binary,
		   const struct exports *exports, struct execprof_error *why)
{
	uint8_t version[4] = { 0 }; /* PY_VERSION_HEX, little-endian */

	if (exports->version && binary__read(binary, exports->version, version, sizeof(version)))
		snprintf(interpreter->version, sizeof(interpreter->version), "%d.%d.%d", version[3],
			 version[2], version[1]);
	interpreter->layout = py_layout__find(version[3], version[2]);
	if (!interpreter->layout)
		return error__set(
			why,
			"Python %s (%s) is not supported; run the program on CPython " PY_SUPPORTED
			", or name C functions with --native",
			exports->version ? interpreter->version : "3.10 or older", binary->path);
	if (!exports->runtime || !exports->function_type || !exports->traceback_here ||
	    exports->trace_refs || !check_code_type(interpreter, binary) ||
	    !find_dispatch_table(interpreter, binary))
		return error__set(
			why,
			"this build of Python %s (%s) is not supported: its objects or its dispatch table are unusual; use a release build with computed gotos",
			interpreter->version, binary->path);
	return 0;
}

enum py_finding py_interpreter__find(struct py_interpreter *interpreter,
				     const struct binary *binary, struct execprof_error *why)
{
	struct exports exports = { 0 };

	symbols__for_each(binary, SYMBOLS_EXPORTED, note_export, &exports);
	if (!exports.eval || !exports.code_type)
		return PY_ABSENT;
	*interpreter = (struct py_interpreter){
		.runtime = exports.runtime,
		.code_type = exports.code_type,
		.function_type = exports.function_type,
		.traceback_here = exports.traceback_here,
	};
	return examine(interpreter, binary, &exports, why) ? PY_REFUSED : PY_FOUND;
}
