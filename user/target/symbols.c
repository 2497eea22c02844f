#include "target/symbols.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define BATCH_SYMBOLS 32768
#define WINDOW_BYTES (64 << 10)

struct reader {
	const struct binary *binary;
	const Elf64_Shdr *names;
	Elf64_Sym batch[BATCH_SYMBOLS], spare[BATCH_SYMBOLS];
	/* A window on the string table. Each batch is sorted by name, so it only moves forward. */
	uint64_t window_start;
	size_t window_size;
	char window[WINDOW_BYTES];
};

/* A radix sort. With qsort, this would be a fifth of the time that attaching to PyTorch takes. */
static void sort_by_name(Elf64_Sym *symbols, Elf64_Sym *spare, size_t count)
{
	for (int pass = 0; pass < 4; pass++) {
		const Elf64_Sym *from = pass % 2 ? spare : symbols;
		Elf64_Sym *to = pass % 2 ? symbols : spare;
		uint32_t starts[256 + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)(from[i].st_name >> 8 * pass) + 1]++;
		for (int digit = 1; digit < 256; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(uint8_t)(from[i].st_name >> 8 * pass)]++] = from[i];
	}
}

static char *name_in_window(struct reader *reader, uint64_t offset)
{
	const uint64_t into = offset - reader->window_start;
	char *name = reader->window + MIN(into, reader->window_size);

	if (into >= reader->window_size)
		return NULL;
	return memchr(name, '\0', MIN(reader->window_size - into, SYMBOL_NAME_MAX)) ? name : NULL;
}

static const char *name_at(struct reader *reader, uint64_t offset)
{
	char *name = name_in_window(reader, offset);

	if (!name && offset < reader->names->sh_size) {
		ssize_t got = pread(reader->binary->fd, reader->window, WINDOW_BYTES,
				    (off_t)(reader->names->sh_offset + offset));

		reader->window_start = offset;
		reader->window_size = got < 0 ? 0 : got;
		name = name_in_window(reader, offset);
	}
	if (name)
		*strchrnul(name, '@') = '\0';
	return name;
}

/* Reads the next batch, keeps what the file defines, and returns how many that is. */
static size_t read_batch(struct reader *reader, uint64_t offset, size_t size)
{
	ssize_t got = pread(reader->binary->fd, reader->batch, size, (off_t)offset);
	size_t kept = 0;

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(Elf64_Sym); i++) {
		const Elf64_Sym *symbol = &reader->batch[i];
		const int type = ELF64_ST_TYPE(symbol->st_info);

		if (symbol->st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC))
			reader->batch[kept++] = *symbol;
	}
	sort_by_name(reader->batch, reader->spare, kept);
	return kept;
}

static void visit_table(struct reader *reader, const Elf64_Shdr *table,
			void (*visit)(const struct symbol *symbol, void *context), void *context)
{
	const uint64_t size = MIN(table->sh_size, (uint64_t)reader->binary->status.st_size);

	reader->names = &reader->binary->sections.items[table->sh_link].header;
	reader->window_size = 0;
	for (uint64_t done = 0; done < size; done += sizeof(reader->batch)) {
		size_t count = read_batch(reader, table->sh_offset + done,
					  MIN(size - done, sizeof(reader->batch)));

		for (const Elf64_Sym *raw = reader->batch; raw < reader->batch + count; raw++) {
			const struct symbol symbol = {
				.name = name_at(reader, raw->st_name),
				.address = raw->st_value,
				.size = raw->st_size,
				.type = ELF64_ST_TYPE(raw->st_info),
			};

			if (symbol.name)
				visit(&symbol, context);
		}
	}
}

void symbols__for_each(const struct binary *binary, enum symbol_scope scope,
		       void (*visit)(const struct symbol *symbol, void *context), void *context)
{
	struct reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return;
	reader->binary = binary;
	reader->window_start = 0;
	array__for_each(section, &binary->sections) {
		const Elf64_Shdr *table = &section->header;

		if (table->sh_link < binary->sections.count &&
		    (table->sh_type == SHT_DYNSYM ||
		     (table->sh_type == SHT_SYMTAB && scope == SYMBOLS_ALL)))
			visit_table(reader, table, visit, context);
	}
	free(reader);
}
