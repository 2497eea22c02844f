/* The code of a function, decoded from end to end, with all of the same file that it jumps to. */
#pragma once

#include "arch/x86/insn.h"

#define REGIONS_MAX 16
#define REACH_UNDECODED "its machine code could not be decoded from end to end"

/* A stretch of code that decodes from end to end: a function, or a part split off from one. */
struct region {
	uint64_t start;
	uint64_t end;
	ARRAY(struct insn) insns;
};

/* All the code that a call can run before it returns, callees aside. Its own region is first. */
struct reach {
	struct decoder *decoder;
	bool follows_pointers; /* takes a jump through a pointer to lead where the loader aims it */
	struct region items[REGIONS_MAX];
	size_t count;
};

/* `size` may be 0 if unknown. The reach is to be freed even if this fails. */
bool reach__explore(struct reach *reach, uint64_t address, uint64_t size);
/* NULL if no instruction of the reach begins here. */
const struct insn *reach__insn_at(const struct reach *reach, uint64_t address);
void reach__free(struct reach *reach);
/* NULL if no instruction of the region begins here. */
const struct insn *region__insn_at(const struct region *region, uint64_t address);
