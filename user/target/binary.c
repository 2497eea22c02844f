#include "target/binary.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/abi.h"
#include "base/cleanup.h"

#define PAGE_BYTES 4096
#define HEADERS_MAX 4096
#define SECTION_NAMES_MAX (1 << 20)
#define ADDRESS_MAX (1ULL << 57) /* of a process, with five levels of page tables */

/* No loader maps a segment beyond these limits, within which an address plus a size cannot wrap. */
static bool is_addressable(const Elf64_Phdr *segment)
{
	return segment->p_vaddr < ADDRESS_MAX && segment->p_filesz < ADDRESS_MAX;
}

static bool load_segments(struct binary *binary, Elf *elf)
{
	size_t count;

	if (elf_getphdrnum(elf, &count) || count > HEADERS_MAX)
		return false;
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr *segment = array__add(&binary->segments);

		if (!segment || !gelf_getphdr(elf, (int)i, segment) ||
		    (segment->p_type == PT_LOAD && !is_addressable(segment)))
			return false;
	}
	return true;
}

static bool load_sections(struct binary *binary, Elf *elf)
{
	size_t count, names;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names) || count > HEADERS_MAX)
		return false;
	/* libelf would inflate compressed names, to a thousand times the size stated here. */
	if (gelf_getshdr(elf_getscn(elf, names), &header) &&
	    (header.sh_size > SECTION_NAMES_MAX || header.sh_flags & SHF_COMPRESSED))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct section *section = array__add(&binary->sections);
		const char *name;

		if (!section || !gelf_getshdr(elf_getscn(elf, i), &section->header))
			return false;
		name = elf_strptr(elf, names, section->header.sh_name);
		snprintf(section->name, sizeof(section->name), "%s", name ? name : "");
	}
	return true;
}

static bool load_headers(struct binary *binary)
{
	GElf_Ehdr header;
	bool loaded;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	loaded = elf && gelf_getehdr(elf, &header) && header.e_machine == ARCH_ELF_MACHINE &&
		 header.e_ident[EI_CLASS] == ELFCLASS64 && load_segments(binary, elf) &&
		 load_sections(binary, elf);
	elf_end(elf);
	return loaded;
}

static void destroy(struct binary *binary)
{
	close(binary->fd);
	array__free(&binary->segments);
	array__free(&binary->sections);
	free(binary->path);
	free(binary);
}

struct binary *binary__open(int fd, const char *path)
{
	struct binary *binary = fd < 0 ? NULL : malloc(sizeof(*binary));

	if (!binary) {
		close_fd(&fd);
		return NULL;
	}
	*binary = (struct binary){ fd, strdup(path), .users = 1 };
	if (!binary->path || fstat(fd, &binary->status) || !load_headers(binary)) {
		destroy(binary);
		return NULL;
	}
	binary->name = basename(binary->path);
	return binary;
}

struct binary *binary__get(struct binary *binary)
{
	binary->users++;
	return binary;
}

void binary__put(struct binary *binary)
{
	if (binary && !--binary->users)
		destroy(binary);
}

bool binary__same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

const Elf64_Phdr *binary__segment(const struct binary *binary, uint32_t type)
{
	array__for_each(segment, &binary->segments) {
		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

static const Elf64_Phdr *segment_at(const struct binary *binary, uint64_t address)
{
	array__for_each(segment, &binary->segments) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool binary__is_program(const struct binary *binary)
{
	return binary__segment(binary, PT_INTERP) ? !strstr(binary->name, ".so")
						  : !binary__segment(binary, PT_DYNAMIC);
}

const struct section *binary__section(const struct binary *binary, const char *name)
{
	array__for_each(section, &binary->sections) {
		if (!strcmp(section->name, name))
			return section;
	}
	return NULL;
}

const struct section *binary__section_at(const struct binary *binary, uint64_t address)
{
	array__for_each(section, &binary->sections) {
		const Elf64_Shdr *header = &section->header;

		if (header->sh_flags & SHF_ALLOC && address - header->sh_addr < header->sh_size)
			return section;
	}
	return NULL;
}

bool binary__is_code(const struct binary *binary, uint64_t address)
{
	const Elf64_Phdr *segment = segment_at(binary, address);

	return segment && segment->p_flags & PF_X;
}

bool binary__offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const Elf64_Phdr *segment = segment_at(binary, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias)
{
	array__for_each(segment, &binary->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset == segment->p_offset - segment->p_offset % PAGE_BYTES) {
			*bias = start - (segment->p_vaddr - segment->p_offset % PAGE_BYTES);
			return true;
		}
	}
	return false;
}

size_t binary__read(const struct binary *binary, uint64_t address, void *out, size_t size)
{
	const Elf64_Phdr *segment = segment_at(binary, address);
	uint64_t into;
	ssize_t got;

	if (!segment)
		return 0;
	into = address - segment->p_vaddr;
	got = pread(binary->fd, out, MIN(size, segment->p_filesz - into),
		    (off_t)(segment->p_offset + into));
	return got < 0 ? 0 : got;
}

static bool read_all(const struct binary *binary, uint64_t address, void *out, size_t size)
{
	return binary__read(binary, address, out, size) == size;
}

/* Where a table of relocations has been read to. */
struct relocations {
	const struct section *table;
	uint64_t done;
	size_t next, count;
	Elf64_Rela batch[1024];
};

static const Elf64_Rela *next_relocation(const struct binary *binary, struct relocations *from)
{
	if (from->table && from->next == from->count) {
		const Elf64_Shdr *table = &from->table->header;
		const size_t size = MIN(sizeof(from->batch), table->sh_size - from->done);

		from->count = binary__read(binary, table->sh_addr + from->done, from->batch, size) /
			      sizeof(from->batch[0]);
		from->done += size;
		from->next = 0;
	}
	return from->next < from->count ? &from->batch[from->next++] : NULL;
}

bool binary__read_pointers(const struct binary *binary, uint64_t address, uint64_t *out,
			   size_t count)
{
	struct relocations all = { .table = binary__section(binary, ".rela.dyn") };
	const Elf64_Rela *relocation;

	if (!read_all(binary, address, out, count * sizeof(*out)))
		return false;
	while ((relocation = next_relocation(binary, &all))) {
		const uint64_t index = (relocation->r_offset - address) / sizeof(*out);

		if (ELF64_R_TYPE(relocation->r_info) == ARCH_RELATIVE_RELOCATION && index < count)
			out[index] = relocation->r_addend;
	}
	return true;
}

uint64_t binary__import_at(const struct binary *binary, uint64_t slot)
{
	static const char *const tables[] = { ".rela.plt", ".rela.dyn" };
	const struct section *symbols = binary__section(binary, ".dynsym");
	const Elf64_Rela *relocation;
	Elf64_Sym symbol;

	for (size_t i = 0; symbols && i < ARRAY_SIZE(tables); i++) {
		struct relocations all = { .table = binary__section(binary, tables[i]) };

		while ((relocation = next_relocation(binary, &all))) {
			if (relocation->r_offset == slot &&
			    read_all(binary,
				     symbols->header.sh_addr +
					     ELF64_R_SYM(relocation->r_info) * sizeof(symbol),
				     &symbol, sizeof(symbol)))
				return symbol.st_value;
		}
	}
	return 0;
}

/*
 * .eh_frame_hdr is a sorted index of the unwinder's records, one for each stretch of code, and
 * survives stripping. All linkers write it with 32-bit offsets from its own start.
 */
bool binary__function_at(const struct binary *binary, uint64_t address, uint64_t *start,
			 uint64_t *size)
{
	static const uint8_t usual_encoding[] = { 1, 0x1b, 0x03, 0x3b };
	const Elf64_Phdr *segment = binary__segment(binary, PT_GNU_EH_FRAME);
	struct {
		uint8_t encoding[4];
		int32_t records;
		uint32_t count;
	} index;
	struct {
		int32_t start, record;
	} entry, found = { 0 };
	struct {
		uint32_t length, common;
		int32_t start;
		uint32_t size;
	} record;

	if (!segment || !read_all(binary, segment->p_vaddr, &index, sizeof(index)) ||
	    memcmp(index.encoding, usual_encoding, sizeof(usual_encoding)) != 0)
		return false;
	for (uint64_t low = 0, high = index.count; low < high;) {
		const uint64_t middle = (low + high) / 2;

		if (!read_all(binary, segment->p_vaddr + sizeof(index) + middle * sizeof(entry),
			      &entry, sizeof(entry)))
			return false;
		if (segment->p_vaddr + entry.start <= address) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	if (!found.record ||
	    !read_all(binary, segment->p_vaddr + found.record, &record, sizeof(record)))
		return false;
	*start = segment->p_vaddr + found.start;
	*size = record.size;
	/* The record states the start again, which shows that it has the usual encoding too. */
	return found.record + (int64_t)offsetof(typeof(record), start) + record.start ==
		       found.start &&
	       address - *start < *size;
}
