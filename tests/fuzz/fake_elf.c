#include "fake_elf.h"

#include <string.h>

#define PART(member) offsetof(struct fake_elf, member), sizeof(((struct fake_elf *)NULL)->member)

static const struct {
	const char *name;
	uint32_t type;
	size_t offset, size;
} parts[SECTIONS] = {
	[SECTION_NONE] = { "", SHT_NULL },
	[SECTION_NAMES] = { ".shstrtab", SHT_STRTAB, PART(names) },
	[SECTION_SYMBOLS] = { ".dynsym", SHT_DYNSYM, offsetof(struct fake_elf, symbols) },
	[SECTION_STRINGS] = { ".dynstr", SHT_STRTAB, offsetof(struct fake_elf, strings), 1 },
	[SECTION_RELOCATIONS] = { ".rela.dyn", SHT_RELA, PART(relocations) },
	[SECTION_CONSTANTS] = { ".rodata", SHT_PROGBITS, PART(constants) },
	[SECTION_DATA] = { ".data", SHT_PROGBITS, PART(data) },
	[SECTION_TEXT] = { ".text", SHT_PROGBITS, PART(text) },
};

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t base, size_t offset, size_t size)
{
	return (Elf64_Phdr){ type, flags, offset, base + offset, base + offset, size, size, 8 };
}

void fake_elf__init(struct fake_elf *elf, uint64_t base)
{
	char *name = elf->names;

	memset(elf, 0, sizeof(*elf));
	elf->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct fake_elf, segments),
		.e_shoff = offsetof(struct fake_elf, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = ARRAY_SIZE(elf->segments),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTIONS,
		.e_shstrndx = SECTION_NAMES,
	};
	elf->segments[0] = segment(PT_LOAD, PF_R, base, 0, offsetof(struct fake_elf, text));
	elf->segments[1] = segment(PT_LOAD, PF_R | PF_X, base, PART(text));
	elf->segments[2] = segment(PT_GNU_EH_FRAME, PF_R, base, PART(unwinding));
	for (int i = SECTION_NAMES; i < SECTIONS; i++) {
		name += strlen(name) + 1;
		memcpy(name, parts[i].name, strlen(parts[i].name) + 1);
		elf->sections[i] =
			(Elf64_Shdr){ name - elf->names,      parts[i].type,   SHF_ALLOC,
				      base + parts[i].offset, parts[i].offset, parts[i].size };
	}
	elf->sections[SECTION_SYMBOLS].sh_link = SECTION_STRINGS;
	memcpy(elf->unwinding.encoding, (uint8_t[]){ 1, 0x1b, 0x03, 0x3b }, 4);
}

uint64_t fake_elf__address(const struct fake_elf *elf, const void *place)
{
	return elf->segments[0].p_vaddr + ((const char *)place - (const char *)elf);
}

void fake_elf__add_symbol(struct fake_elf *elf, const char *name, int type, const void *place,
			  uint64_t size)
{
	Elf64_Xword *table_size = &elf->sections[SECTION_SYMBOLS].sh_size;
	Elf64_Xword *used = &elf->sections[SECTION_STRINGS].sh_size;

	if (*table_size == sizeof(elf->symbols) || strlen(name) >= sizeof(elf->strings) - *used)
		return;
	elf->symbols[*table_size / sizeof(Elf64_Sym)] =
		(Elf64_Sym){ *used,	   ELF64_ST_INFO(STB_GLOBAL, type), STV_DEFAULT,
			     SECTION_TEXT, fake_elf__address(elf, place),   size };
	memcpy(elf->strings + *used, name, strlen(name) + 1);
	*table_size += sizeof(Elf64_Sym);
	*used += strlen(name) + 1;
}

void fake_elf__add_function(struct fake_elf *elf, const uint8_t *code, uint32_t size)
{
	const uint8_t *origin = (const uint8_t *)&elf->unwinding;
	const uint32_t index = elf->unwinding.count;
	struct fake_record *record = elf->unwinding.records + index;

	if (index == FAKE_FUNCTIONS_MAX)
		return;
	record->start = code - (uint8_t *)&record->start;
	record->size = size;
	elf->unwinding.index[index].start = code - origin;
	elf->unwinding.index[index].record = (uint8_t *)record - origin;
	elf->unwinding.count++;
}
