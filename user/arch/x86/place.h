/*
 * Chooses the instruction that a probe goes on.
 *
 * To get past a breakpoint the kernel must run the instruction that it replaced. It emulates push,
 * nop and relative jumps and calls, and single-steps all others, which in a virtual machine costs
 * ten times as much. So a probe moves forward from the address that is wanted to the first emulated
 * instruction, as long as control must pass straight there and what the probe needs is still at
 * hand. If there is none, it takes the first that will do.
 */
#pragma once

#include "arch/x86/insn.h"
#include "protocol.h"

struct site {
	uint64_t address;
	enum hit_kind hit_kind;
	int stack_growth; /* since the wanted address */
	/* The value that was asked for: `reg`, or the word at rsp + `offset`; plus `addend`. */
	int reg;
	bool on_stack;
	int16_t offset;
	int16_t addend;
};

/* What is to be as it was at a function's entry. */
enum place_keeping {
	PLACE_ANYHOW,
	PLACE_WITH_STACK,
	PLACE_WITH_ARGUMENTS, /* and the stack */
};

/* At the start of a function, before `limit`. */
bool place__entry(struct x86_decoder *decoder, uint64_t address, uint64_t limit,
		  enum place_keeping keeping, struct site *site);
/* With the value that `reg` holds at `address`. */
bool place__with_register(struct x86_decoder *decoder, uint64_t address, int reg,
			  struct site *site);

/*
 * A store to a field of some structure. A compiler may keep the field's address at hand in place of
 * the structure's; then only what is stored gives the store away.
 */
struct field_store {
	int offset;
	/* These stand for the register or stack slot that held a value at the start; or are 0. */
	uint64_t source;
	uint64_t structure;
};

/* The code's first store at `offset` from a pointer. */
struct field_store place__find_store(struct x86_decoder *decoder, uint64_t address, int offset);
/* After the first such store, with the structure's address. */
bool place__after_store(struct x86_decoder *decoder, uint64_t address, struct field_store store,
			struct site *site);
/* With the address of the store's structure, whether or not the store has happened. */
bool place__with_structure(struct x86_decoder *decoder, uint64_t address, struct field_store store,
			   struct site *site);
