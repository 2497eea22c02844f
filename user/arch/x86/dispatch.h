/* The calls that a function makes through pointers, and the cheap places just before them. */
#pragma once

#include "protocol.h"
#include "arch/x86/insn.h"

#define APPROACHES_MAX 8

/* Control goes straight from here to the call, with the same stack pointer, if `condition` holds.
 */
struct approach {
	uint64_t address;
	enum hit_kind hit_kind;
	int condition;
};

struct indirect_call {
	uint64_t address;
	uint64_t next;
	uint64_t limit;		/* the end of the code that it is in */
	struct x86_operand via; /* where the callee's address comes from */
	uint32_t prepared; /* the registers that have been written since the last jump or call */

	/* Every way to the call passes one of these. It may be the call itself, which is stepped.
	 */
	struct approach approaches[APPROACHES_MAX];
	size_t approach_count;
};

struct indirect_calls {
	struct indirect_call *items;
	size_t count;
	size_t capacity;
};

/* Returns NULL, or why they cannot be found. A decoder that is NULL finds nothing. */
const char *indirect_calls__find(struct indirect_calls *calls, struct x86_decoder *decoder,
				 uint64_t address, uint64_t size);
/* Leaves the call itself as its only approach, where its arguments are in place. */
void indirect_call__approach_directly(struct indirect_call *call);
