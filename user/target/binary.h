/*
 * An ELF file for this processor. Addresses are the file's own, before the loader adds its bias.
 *
 * Contents are read piecemeal with pread: inference libraries run to hundreds of megabytes, and a
 * mapping would turn a truncated file into SIGBUS.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/array.h"

struct section {
	char name[32];
	Elf64_Shdr header;
};

struct binary {
	int fd;
	char *path;
	const char *name; /* the last part of the path */
	struct stat status;
	ARRAY(Elf64_Phdr) segments;
	ARRAY(struct section) sections;
	_Atomic unsigned int users;
};

/* Takes over `fd`. NULL if it is not such a file. */
struct binary *binary__open(int fd, const char *path);
struct binary *binary__get(struct binary *binary);
void binary__put(struct binary *binary);
/* Whether two files are one. Overlay file systems show one file under two device numbers. */
bool binary__same_file(const struct stat *a, const struct stat *b);

const Elf64_Phdr *binary__segment(const struct binary *binary, uint32_t type);
/* As opposed to a library. */
bool binary__is_program(const struct binary *binary);
const struct section *binary__section(const struct binary *binary, const char *name);
const struct section *binary__section_at(const struct binary *binary, uint64_t address);
bool binary__is_code(const struct binary *binary, uint64_t address);
/* The file offset of an address, through the segment that holds it. */
bool binary__offset(const struct binary *binary, uint64_t address, uint64_t *offset);
/* The bias of a mapping of this file's code, from the mapping's start and file offset. */
bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias);

/* Reads up to `size` bytes, to the end of the segment. Returns how many. */
size_t binary__read(const struct binary *binary, uint64_t address, void *out, size_t size);
/* Reads pointers as the loader would set them at a bias of 0. */
bool binary__read_pointers(const struct binary *binary, uint64_t address, uint64_t *out,
			   size_t count);
/* The file's own definition of the symbol that the loader stores at `slot`, or 0. */
uint64_t binary__import_at(const struct binary *binary, uint64_t slot);
/* The extent of the function, or split-off part of one, that holds `address`; needs no symbols. */
bool binary__function_at(const struct binary *binary, uint64_t address, uint64_t *start,
			 uint64_t *size);
