/* The readers of a target's memory and files, given nonsense. This process plays the target. */
#include "unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "cpython/bytecode.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/interpreter.h"
#include "cpython/lines.h"
#include "cpython/stacks.h"
#include "runtimes/halide/funcs.h"
#include "target/maps.h"
#include "target/symbols.h"

#define WORDS 512

static uint64_t heap[WORDS];

/* Pointers into itself, small numbers and noise: cycles, false types and absurd lengths. */
static void scramble(uint64_t *seed)
{
	for (size_t i = 0; i < WORDS; i++) {
		const uint64_t choice = random_next(seed) % 8, noise = random_next(seed);

		heap[i] = choice < 4   ? (uintptr_t)&heap[noise % 16]
			  : choice < 6 ? noise % 128
				       : noise;
	}
}

static bool check_entry(const char *key, uint64_t value, void *context)
{
	assert_in_range(strlen(key), 0, PY_NAME_MAX - 1);
	return true;
}

static bool look_inside(const char *module, void *context)
{
	return check_entry(module, 0, NULL);
}

static void check_function(const struct py_function_name *name, uint64_t code, void *context)
{
	check_entry(name->qualname, 0, NULL);
}

static void objects_that_make_no_sense(void **state)
{
	const struct py_function_search search = { look_inside, check_function, NULL };
	struct py_function_name name;
	struct execprof_error error;
	struct map names = { NULL };
	struct process self;

	assert_int_equal(process__open(&self, getpid(), &error), 0);
	for (uint64_t round = 0, seed = 4; round < 40; round++) {
		const struct py_runtime py = { &self, py_layout__find(3, 10 + round % 6),
					       (uintptr_t)heap, (uintptr_t)&heap[1],
					       (uintptr_t)&heap[2] };

		scramble(&seed);
		py_functions__search(&py, &search);
		py_functions__resolve(&py, "", "a.b", &name);
		for (size_t i = 0; i < 64; i++) {
			py_object__for_each(&py, (uintptr_t)&heap[i], check_entry, NULL);
			py_bytecode__names(&py, (uintptr_t)&heap[i], (int32_t)i, &names);
			py_code__line(&py, (uintptr_t)&heap[i], (int32_t)i - 1);
			if (py_str__read(&py, (uintptr_t)&heap[i], name.module, 16))
				assert_in_range(strlen(name.module), 0, 15);
			if (py_type__name(&py, (uintptr_t)&heap[i], name.module, 16))
				assert_in_range(strlen(name.module), 0, 15);
		}
	}
	map__clear(&names, NULL);
	process__close(&self);
}

static void offsets_that_an_interpreter_states(void **state)
{
	const struct py_layout *table = py_layout__find(3, 14);
	struct py_layout layout = *table;
	__u64 runtime[128] = { 0 };
#define X(member, field) table->member,
	const __u16 members[] = { PY_MOVABLE(X) PY_FIXED(X) };
#undef X
	const size_t count = ARRAY_SIZE(members);

	for (size_t i = 0; i < count; i++)
		runtime[table->stated_at[i] / 8] = members[i] - table->stated_addends[i];
	runtime[table->stated_at[0] / 8] -= 24;
	assert_true(py_layout__fit(&layout, runtime, sizeof(runtime)));
	assert_int_equal(layout.interpreter_threads, table->interpreter_threads - 24);
	assert_false(py_layout__fit(&layout, runtime, 64));
	runtime[table->stated_at[count - 1] / 8] += 8; /* one that may not move */
	assert_false(py_layout__fit(&layout, runtime, sizeof(runtime)));
	runtime[table->stated_at[count - 1] / 8] -= 8;
	runtime[table->stated_at[0] / 8] = 1ULL << 40;
	assert_false(py_layout__fit(&layout, runtime, sizeof(runtime)));
}

static void options_of_another_size_are_refused(void **state)
{
	struct execprof_options options = { sizeof(options) - 8, INT32_MAX };
	struct execprof_error error;

	for (; options.size <= sizeof(options) + 8; options.size += 8) {
		const bool fits = options.size == sizeof(options);

		assert_null(execprof__open(&options, &error));
		assert_non_null(strstr(error.message, fits ? "no such process" : "options.size"));
	}
}

static void exception_tables_whole_and_cut(void **state)
{
	/* Instructions 2 to 4, and 70 to 135. */
	uint8_t bytes[] = { 0x82, 3, 9, 0, 0xc1, 6, 0x41, 2, 0x42, 20, 1 };
	struct py_bytes table = { bytes, sizeof(bytes) };

	for (uint32_t position = 0; position < 200; position++)
		assert_int_equal(py_handlers__cover(&table, position),
				 (position >= 2 && position <= 4) ||
					 (position >= 70 && position <= 135));
	while (table.size--)
		assert_false(py_handlers__cover(&table, 5));
}

static void only_private_code_from_files_counts_as_mapped(void **state)
{
	char code[] = "1000-3000 r-xp 00002000 fe:01 77     /opt/my lib.so (deleted)\n";
	char others[][64] = { "1000-3000 r--p 0 fe:01 77 /a", "1000-3000 r-xs 0 fe:01 77 /a",
			      "1000-3000 r-xp 0 00:00 0 [vdso]", "1000-", "" };
	struct mapping mapping;

	assert_true(mapping__parse(&mapping, code));
	assert_true(mapping.start == 0x1000 && mapping.offset == 0x2000 && mapping.inode == 77);
	assert_string_equal(mapping.path, "/opt/my lib.so (deleted)");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(mapping__parse(&mapping, others[i]));
}

static void analyse_symbol(const struct symbol *symbol, void *decoder)
{
	struct body body;

	assert_in_range(strlen(symbol->name), 0, SYMBOL_NAME_MAX - 1);
	if (!body__analyse(&body, decoder, symbol->address, symbol->size, BODY_RETURN_IF_SAFE,
			   PLACE_ANYHOW))
		assert_true(binary__is_code(decoder__binary(decoder), body.entry.address));
	body__free(&body);
}

static void damaged_elf_files(void **state)
{
	static char image[1 << 20];
	const int original = open("/lib/x86_64-linux-gnu/libdl.so.2", O_RDONLY | O_CLOEXEC);
	const ssize_t size = read(original, image, sizeof(image));
	struct py_interpreter interpreter;
	struct execprof_error error;
	int opened = 0;

	close(original);
	assert_in_range(size, 1, sizeof(image) - 1);
	for (uint64_t round = 0, seed = 5; size > 0 && round < 500; round++) {
		const int fd = memfd_create("damaged", MFD_CLOEXEC);
		struct decoder *decoder;
		struct binary *binary;

		assert_true(write(fd, image,
				  round % 10 ? (size_t)size : random_next(&seed) % size) >= 0);
		for (int damage = 0; damage < 200; damage++)
			assert_int_equal(pwrite(fd, &seed, 1, (off_t)(random_next(&seed) % size)),
					 1);
		binary = binary__open(fd, "damaged");
		if (!binary)
			continue;
		opened++;
		decoder = decoder__new(binary);
		symbols__for_each(binary, SYMBOLS_ALL, analyse_symbol, decoder);
		assert_int_equal(py_interpreter__find(&interpreter, binary, SYMBOLS_ALL, &error),
				 PY_ABSENT);
		decoder__free(decoder);
		binary__put(binary);
	}
	assert_in_range(opened, 100, 499);
}

/* Of a file that has one segment, and names for its sections. */
static bool can_open(uint64_t address, uint64_t size, uint64_t flags_of_names)
{
	const struct file {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		Elf64_Shdr sections[2];
	} file = {
		{ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  ET_DYN,
		  EM_X86_64,
		  EV_CURRENT,
		  .e_phoff = offsetof(struct file, segment),
		  .e_shoff = offsetof(struct file, sections),
		  .e_phnum = 1,
		  .e_shnum = 2,
		  .e_shstrndx = 1 },
		{ PT_LOAD, PF_X, .p_vaddr = address, .p_filesz = size },
		{ [1] = { .sh_type = SHT_STRTAB, .sh_flags = flags_of_names, .sh_size = 64 } },
	};
	const int fd = memfd_create("headers", MFD_CLOEXEC);
	struct binary *binary;

	assert_int_equal(write(fd, &file, sizeof(file)), sizeof(file));
	binary = binary__open(fd, "headers");
	binary__put(binary);
	return binary != NULL;
}

static void a_segment_lies_where_a_process_could_have_it(void **state)
{
	assert_true(can_open(0x400000, 4096, 0));
	assert_false(can_open(-16ULL, 4096, 0));
	assert_false(can_open(0x400000, -1ULL, 0));
}

static void names_of_sections_are_not_inflated(void **state)
{
	assert_false(can_open(0x400000, 4096, SHF_COMPRESSED));
}

static void a_funcs_time_is_one_that_a_report_can_hold(void **state)
{
	struct builder builder = { calloc(1, sizeof(*builder.snapshot)) };
	struct map funcs = { 0 };

	func__bank(funcs__find(&funcs, NULL, "blur", "x"),
		   (struct func_figures){ { .runs = 1, .time_ns = UINT64_MAX } });
	funcs__copy(&funcs, &builder);
	assert_int_equal(builder.snapshot->funcs.items->time_ns, INT64_MAX);
	execprof_snapshot__free(builder.snapshot);
	funcs__free(&funcs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects_that_make_no_sense),
		cmocka_unit_test(offsets_that_an_interpreter_states),
		cmocka_unit_test(options_of_another_size_are_refused),
		cmocka_unit_test(exception_tables_whole_and_cut),
		cmocka_unit_test(only_private_code_from_files_counts_as_mapped),
		cmocka_unit_test(damaged_elf_files),
		cmocka_unit_test(a_segment_lies_where_a_process_could_have_it),
		cmocka_unit_test(names_of_sections_are_not_inflated),
		cmocka_unit_test(a_funcs_time_is_one_that_a_report_can_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
