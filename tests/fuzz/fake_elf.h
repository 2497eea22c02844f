/* A small shared library, made in memory, with each table that we read. */
#pragma once

#include "fuzz.h"
#include "target/binary.h"

#define FAKE_CODE_MAX 4096
#define FAKE_FUNCTIONS_MAX 8
#define FAKE_SYMBOLS_MAX 24

enum fake_section {
	SECTION_NONE,
	SECTION_NAMES,
	SECTION_SYMBOLS,
	SECTION_STRINGS,
	SECTION_RELOCATIONS,
	SECTION_CONSTANTS,
	SECTION_DATA,
	SECTION_TEXT,
	SECTIONS,
};

/* The file itself. */
struct fake_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	Elf64_Shdr sections[SECTIONS];
	struct {
		uint8_t encoding[4];
		int32_t first_record;
		uint32_t count;
		struct {
			int32_t start, record;
		} index[FAKE_FUNCTIONS_MAX];
		struct fake_record {
			uint32_t length, common;
			int32_t start;
			uint32_t size;
		} records[FAKE_FUNCTIONS_MAX];
	} unwinding;
	Elf64_Rela relocations[8];
	Elf64_Sym symbols[FAKE_SYMBOLS_MAX];
	char names[128];
	char constants[48];
	uint64_t data[512];
	char strings[8192];
	uint8_t text[FAKE_CODE_MAX];
};

/* It has no symbols and no functions yet, and is loaded at `base`. */
void fake_elf__init(struct fake_elf *elf, uint64_t base);
/* Of a place within the file. */
uint64_t fake_elf__address(const struct fake_elf *elf, const void *place);
/* Both do nothing once the table is full. Functions come in the order of their addresses. */
void fake_elf__add_symbol(struct fake_elf *elf, const char *name, int type, const void *place,
			  uint64_t size);
void fake_elf__add_function(struct fake_elf *elf, const uint8_t *code, uint32_t size);
