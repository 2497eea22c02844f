/* What a process has mapped: the lines of /proc/PID/maps, the ELF files, and their symbols. */
#include "fake_elf.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "cpython/interpreter.h"
#include "target/maps.h"

#define DAMAGE_MAX 12

/* Where an interpreter's statics lie, in words of .data. */
enum {
	AT_VERSION = 0,
	AT_METHODS = 1,
	AT_SLOTS = 24,
	AT_TYPE = 40,
	AT_RUNTIME = 96,
	AT_HANDLERS = 240,
};

static char maps_text[2048];

/* Takes the place of the file under /proc. */
FILE *process__fopen(const struct process *process, const char *name)
{
	return fmemopen(maps_text, strlen(maps_text), "r");
}

static void check_mapping(const struct mapping *mapping, void *context)
{
	require(mapping->inode && !strchr(mapping->path, '\n'));
	require(strstr(maps_text, mapping->path) && strstr(maps_text, "xp"));
}

static void check_maps(struct input *input)
{
	static const char *const words[] = {
		"\n7f0000001000-7f0000003000 r-xp 00002000 fe:01 77   ",
		"\n1000-3000 ",
		"r-xp ",
		"r-xs ",
		"rwxp ",
		"0 ",
		"fe:01 ",
		"ffffffffffffffffff",
		"/opt/lib.so",
		" (deleted)",
		"[vdso]",
		"\\012",
		"\n",
		NULL,
	};

	maps_text[0] = '\n';
	input__text(input, words, maps_text + 1, sizeof(maps_text) - 1);
	require(!maps__for_each(NULL, check_mapping, NULL));
}

static void choose_name(struct input *input, char *name, size_t size)
{
	static const char *const words[] = {
		"N2ns3runE", "1f",	  "1AI", "I", "E",  "N",       "S_",	  "S0_",
		"S1_",	     "St6vector", "T_",	 "i", "PK", "Fv",      "B5cxx11", "C1",
		"Dp",	     "J",	  "Ul",	 "L", "X",  "@@V_1.0", ".cold",	  NULL,
	};

	memcpy(name, "_Z", sizeof("_Z"));
	input__text(input, words, name + 2, size - 2);
	if (!input__rarely(input, 8))
		return;
	/* Each of these templates has the one before it for both of its arguments. */
	text__append(name, size, "1AI1BIiiE");
	for (const char *part = &"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[input__choice(input, 3)];
	     *part; part++)
		text__append(name, size, "S_IS%c_S%c_E", *part, *part);
	text__append(name, size, "E");
}

static void check_demangling(const char *name, size_t size)
{
	char *out = malloc(size); /* so that ASan knows where it ends */

	require(out);
	for (int parameters = 0; parameters < 2; parameters++) {
		if (symbols__demangle(name, parameters, out, size))
			require(strnlen(out, size) < size);
	}
	free(out);
}

static void check_symbol(const struct symbol *symbol, void *context)
{
	const struct binary *binary = context;
	uint64_t start, size, offset;
	uint8_t byte;

	require(strnlen(symbol->name, SYMBOL_NAME_MAX) < SYMBOL_NAME_MAX);
	require(!strchr(symbol->name, '@'));
	check_demangling(symbol->name, SYMBOL_NAME_MAX);
	if (binary__function_at(binary, symbol->address, &start, &size))
		require(symbol->address - start < size);
	if (binary__is_code(binary, symbol->address) ||
	    binary__read(binary, symbol->address, &byte, 1))
		require(binary__offset(binary, symbol->address, &offset));
	binary__section_at(binary, symbol->address);
}

static void add_statics(struct fake_elf *elf, const struct py_layout *layout)
{
	static const char *const types[] = { "PyCode_Type", "PyFunction_Type", "PyGen_Type",
					     "PyCoro_Type" };
	const uint64_t code = fake_elf__address(elf, elf->text);
	uint64_t *type = elf->data + AT_TYPE, *runtime = elf->data + AT_RUNTIME;
#define X(member, field) layout->member,
	const __u16 members[] = { PY_MOVABLE(X) PY_FIXED(X) };
#undef X

	memcpy(elf->constants, "close\0003.10.12", sizeof("close\0003.10.12"));
	elf->data[AT_VERSION] = 3 << 24 | layout->probe.minor << 16;
	elf->data[AT_METHODS] = fake_elf__address(elf, elf->constants);
	elf->data[AT_METHODS + 1] = code;
	type[layout->probe.type_basicsize / 8] = layout->code_size;
	type[layout->type_methods / 8] = fake_elf__address(elf, elf->data + AT_METHODS);
	elf->relocations[0] =
		(Elf64_Rela){ fake_elf__address(elf, type + layout->type_dealloc / 8),
			      ELF64_R_INFO(0, R_X86_64_RELATIVE), (Elf64_Sxword)code };
	for (size_t i = 0; i < ARRAY_SIZE(members) && layout->stated_at[i]; i++)
		runtime[layout->stated_at[i] / 8] = members[i] - layout->stated_addends[i];
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		fake_elf__add_symbol(elf, types[i], STT_OBJECT, type, 0);
	fake_elf__add_symbol(elf, "_PyRuntime", STT_OBJECT, runtime, 0);
}

static void add_slot(struct fake_elf *elf, size_t number, const char *method, uint64_t offset)
{
	uint64_t *entry = elf->data + AT_SLOTS + 4 * number;
	char *name = elf->constants + 16 * (number + 1);

	memcpy(name, method, strlen(method) + 1);
	entry[0] = fake_elf__address(elf, name);
	entry[1] = offset;
	entry[2] = fake_elf__address(elf, elf->text + 512);
}

static void add_interpreter(struct fake_elf *elf, const struct py_layout *layout)
{
	add_statics(elf, layout);
	add_slot(elf, 0, "__call__", layout->probe.type_call);
	add_slot(elf, 1, "__setattr__", layout->type_setattro);
	for (int opcode = 0; opcode < 256; opcode++) {
		const bool used = layout->probe.opcode_roles[opcode] != PY_OP_UNUSED;

		elf->data[AT_HANDLERS + opcode] =
			fake_elf__address(elf, elf->text + (used ? 1 + opcode : 0));
	}
	fake_elf__add_symbol(elf, layout->probe.minor == 10 ? "Py_NewRef" : "Py_Version",
			     STT_OBJECT, elf->data + AT_VERSION, 0);
	fake_elf__add_symbol(elf, "_PyEval_EvalFrameDefault", STT_FUNC, elf->text, 512);
	fake_elf__add_symbol(elf, "PyTraceBack_Here", STT_FUNC, elf->text + 512, 16);
	fake_elf__add_function(elf, elf->text, 512);
	fake_elf__add_function(elf, elf->text + 512, 16);
}

/* In the headers and tables, or else in the data. */
static void damage(struct fake_elf *elf, struct input *input)
{
	const size_t width = 1 << input__choice(input, 4);
	const size_t reach = input__rarely(input, 3) ? offsetof(struct fake_elf, strings)
						     : offsetof(struct fake_elf, data);
	const size_t offset = input__choice(input, reach / width) * width;
	const uint64_t value = input__number(input);

	memcpy((char *)elf + offset, &value, width);
}

static enum py_finding check_interpreter(const struct binary *binary)
{
	struct py_interpreter interpreter;
	struct execprof_error why;
	const enum py_finding finding =
		py_interpreter__find(&interpreter, binary, SYMBOLS_ALL, &why);

	if (finding == PY_REFUSED)
		require(text__is_safe(why.message, false));
	if (finding != PY_FOUND)
		return finding;
	require(text__is_safe(interpreter.version, false));
	require(binary__is_code(binary, interpreter.code_dealloc));
	for (int opcode = 0; interpreter.layout.probe.minor > 10 && opcode < 256; opcode++)
		require(binary__is_code(binary, interpreter.handlers[opcode]));
	return finding;
}

static void check_file(struct input *input)
{
	static struct fake_elf elf;
	const size_t damages = input__choice(input, DAMAGE_MAX);
	const size_t cut = input__rarely(input, 16) ? input__choice(input, sizeof(elf)) : 0;
	char name[SYMBOL_NAME_MAX + 64];
	struct binary *binary;
	uint64_t bias;

	fake_elf__init(&elf, input__rarely(input, 2) ? 0x400000 : 0);
	add_interpreter(&elf, py_layout__find(3, 10 + (int)input__choice(input, 6)));
	choose_name(input, name, sizeof(name));
	fake_elf__add_symbol(&elf, name, STT_FUNC, elf.text + 512, 16);
	elf.relocations[1] = (Elf64_Rela){ 8, ELF64_R_INFO(1, R_X86_64_GLOB_DAT) };
	for (size_t i = 0; i < damages; i++)
		damage(&elf, input);
	binary = binary__open(file__holding(&elf, sizeof(elf) - cut), "/opt/libpython\x1b.so");
	require(binary || damages || cut);
	if (!binary)
		return;
	symbols__for_each(binary, SYMBOLS_ALL, check_symbol, binary);
	require(check_interpreter(binary) == PY_FOUND || damages || cut);
	require(binary__import_at(binary, 8) || damages || cut);
	binary__is_program(binary);
	binary__bias(binary, input__number(input), input__number(input), &bias);
	binary__put(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	char name[SYMBOL_NAME_MAX];

	switch (input__choice(&input, 8)) {
	case 1:
		check_maps(&input);
		break;
	case 2:
		choose_name(&input, name, sizeof(name));
		check_demangling(name, 1 + input__choice(&input, SYMBOL_NAME_MAX));
		break;
	default:
		check_file(&input);
	}
	return 0;
}
