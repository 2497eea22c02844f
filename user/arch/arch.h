/*
 * All that the tracer asks of machine code, in terms that suit any processor. A port implements
 * this header and arch/abi.h in a folder beside x86/, and supplies its own bpf/x86.bpf.h and its
 * registers in vmlinux/. Addresses are a file's own, as in target/binary.h.
 *
 * To get past a breakpoint, the kernel must run the instruction that the breakpoint replaced. It
 * emulates a few kinds of instruction and single-steps all others, which in a virtual machine costs
 * ten times as much. So a probe seldom goes on the very address that is wanted. The functions here
 * look for an emulated instruction nearby, and say how to correct for the move.
 */
#pragma once

#include "arch/abi.h"
#include "protocol.h"
#include "target/binary.h"

/* Reads the instructions of one file, which must outlive it. */
struct decoder;

struct decoder *decoder__new(const struct binary *binary);
void decoder__free(struct decoder *decoder);
const struct binary *decoder__binary(const struct decoder *decoder);

/* A probe on a conditional jump counts only if the jump goes a certain way: its condition. */
#define CONDITION_ALWAYS (-1)

/* `flags` are the processor's at the hit. */
bool condition__holds(int condition, uint32_t flags);

/* An instruction that can take a probe. */
struct site {
	uint64_t address;
	enum hit_kind hit_kind;
	int condition;
	int stack_growth; /* since the wanted address; for an exit, since the function's start */

	/* A value that was asked for is in `reg`, or at `reg` + `offset`; then add `addend`. */
	int reg;
	bool on_stack;
	int16_t offset;
	int16_t addend;

	bool tail_call; /* an exit that jumps to code that cannot be followed */
	bool own;	/* an exit that no call of another function passes */
};

NAMED_ARRAY(sites, struct site);

/* --- One probe, at or soon after an address --- */

/* What must still be at the probe as it was at the function's entry. */
enum place_keeping {
	PLACE_ANYHOW,
	PLACE_WITH_STACK,
	PLACE_WITH_ARGUMENTS, /* and the stack */
};

/* At the start of a function, before `limit`. */
bool place__entry(struct decoder *decoder, uint64_t address, uint64_t limit,
		  enum place_keeping keeping, struct site *site);
/* With the value that `reg` holds at `address`. */
bool place__with_register(struct decoder *decoder, uint64_t address, int reg, struct site *site);

/*
 * A store to a field of some structure. A compiler may keep the field's address at hand in place of
 * the structure's; then only the value stored gives the store away.
 */
struct field_store {
	int offset;
	/* Opaque names for the register or stack slot that held each at the start; 0 if unknown. */
	uint64_t source;
	uint64_t structure;
};

/* The code's first store at `offset` from a pointer. */
struct field_store place__find_store(struct decoder *decoder, uint64_t address, int offset);
/* After the first such store, with the structure's address. */
bool place__after_store(struct decoder *decoder, uint64_t address, struct field_store store,
			struct site *site);
/* With the structure's address, whether or not the store has happened. */
bool place__with_structure(struct decoder *decoder, uint64_t address, struct field_store store,
			   struct site *site);

/* --- The probes that show each call of a function begin and end --- */

enum body_returns {
	BODY_RETURN_NEVER, /* a uretprobe would harm this process */
	BODY_RETURN_IF_SAFE,
	/* No uretprobe. The function passes its call on through a fixed table, as CUDA's do. */
	BODY_RETURN_FORWARDED,
};

struct body {
	struct site entry;
	bool use_uretprobe; /* at `entry`; there are then no exits */
	bool loops;	    /* it jumps to its own start, so one call may pass `entry` again */
	bool jumps_on;	    /* it may continue in another function, on the same stack pointer */
	struct sites exits;
};

/* `size` may be 0 if unknown. Returns NULL, or why the function cannot be traced. */
const char *body__analyse(struct body *body, struct decoder *decoder, uint64_t address,
			  uint64_t size, enum body_returns returns, enum place_keeping keeping);
void body__free(struct body *body);
/*
 * Cheaper exits, for a hot function: the last jumps before each return. Every call passes exactly
 * one with its condition met, and calls nothing after that. False if some way out cannot be probed.
 * Free `exits` either way.
 */
bool body__find_early_exits(struct decoder *decoder, uint64_t address, struct sites *exits);

/* --- The calls that a function makes through pointers --- */

#define APPROACHES_MAX 8

struct indirect_call {
	uint64_t address;
	uint64_t next;
	uint64_t limit; /* the end of the code that the call is in */

	bool from_array;      /* the callee's address is read at a varying index */
	int64_t table_offset; /* or else at this offset from a pointer; -1 if neither */
	uint32_t arguments;   /* 1 << n for each argument n, from 1, that is set just before */

	/*
	 * Every way to the call passes one of these sites, with the call's own stack pointer. If
	 * the call begins a case of a switch, the ways to the other cases pass them too.
	 */
	struct site approaches[APPROACHES_MAX];
	size_t approach_count;
};

NAMED_ARRAY(indirect_calls, struct indirect_call);

/* Returns NULL, or why the calls cannot be found. A NULL decoder finds nothing. */
const char *indirect_calls__find(struct indirect_calls *calls, struct decoder *decoder,
				 uint64_t address, uint64_t size);
/* Makes the call itself its only approach: dearer, but the arguments are in place there. */
void indirect_call__approach_directly(struct indirect_call *call);

/* --- Finding the code that does something --- */

/* `reg` holds the pointer in question when control is at `address`. */
typedef void flow_pointer_fn(uint64_t address, int reg, void *context);
/* `copy` is where control goes in place of `function`, or 0 if that could not be told. */
typedef void flow_copy_fn(uint64_t function, uint64_t copy, void *context);

/* Whether some path from `address` calls `function`: directly, or by way of the loader. */
bool flow__reaches_call(struct decoder *decoder, uint64_t address, uint64_t function);
/* Visits each p->a->b->c, with fields at these offsets, on the paths from `address`. */
void flow__for_each_chain(struct decoder *decoder, uint64_t address, const int *offsets,
			  size_t count, flow_pointer_fn *visit, void *context);
/* Visits the end of each store to a pointer field that is next to one to an int of the same p. */
void flow__for_each_store_pair(struct decoder *decoder, uint64_t function, int pointer_offset,
			       int int_offset, flow_pointer_fn *visit, void *context);
/* Visits each `if (callee == function) { a copy of function }` in the file. */
void flow__for_each_copy(struct decoder *decoder, const uint64_t *functions, size_t count,
			 flow_copy_fn *visit, void *context);
/* The address of the first conditional jump that control meets; or 0. */
uint64_t flow__first_branch(struct decoder *decoder, uint64_t address);
/* What a function returns that only loads an address; or 0, as with a NULL decoder. */
uint64_t flow__address_returned(struct decoder *decoder, uint64_t address);
/* Whether the instruction that ends at `address` writes to memory. */
bool flow__follows_store(struct decoder *decoder, uint64_t address);

/*
 * The rate of the time-stamp counter, which does not follow the core's frequency: to 0.1 MHz, or 0
 * if unknown. The first call measures it, which takes a few ms.
 */
uint64_t tsc__hz(void);

/* --- Code to time probes on, whose instructions no compiler has chosen --- */

#pragma GCC visibility push(hidden)
void sample_emulated(void);
void sample_stepped(void);
void sample_return(void);
/* Goes on into sample_handler, with a Python frame as the first argument. */
void sample_python(void);
void sample_handler(void);
/* Copies as memcpy does a large block, which is the way that an armed watchpoint slows. */
void sample_block_copy(void *to, const void *from, size_t size);
#pragma GCC visibility pop
