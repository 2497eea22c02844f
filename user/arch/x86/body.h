/*
 * Where to probe a native function so as to see each call begin and end, without harming it.
 *
 * A uretprobe is cheap, but it swaps the return address on the stack, where unwinding then stops.
 * An exception kills the process, and a cancelled thread keeps its locks. So a uretprobe is used
 * only when the code shows that the call makes no system call, runs no unknown code and switches no
 * stack. Otherwise every way out gets a probe of its own: in the function, in the cold parts split
 * off from it, and in the functions of the same file that it jumps to.
 */
#pragma once

#include "arch/x86/place.h"

enum body_returns {
	BODY_RETURN_NEVER, /* a uretprobe would harm this process */
	BODY_RETURN_IF_SAFE,
	/*
	 * No uretprobe, for an entry point of CUDA's. Those pass their calls on through a table of
	 * pointers that does not change, by a jump or as arch/x86/forwarder.h describes.
	 */
	BODY_RETURN_FORWARDED,
};

struct body_exit {
	uint64_t address;
	enum hit_kind hit_kind;
	int condition;
	int stack_growth; /* since the function's start */
	bool tail_call;	  /* a jump to code that cannot be followed */
	bool own;	  /* no call of another function passes here */
};

struct body {
	struct site entry;
	bool use_uretprobe; /* at `entry`; there are then no exits */
	bool loops;	    /* it jumps to its own start, so one call may pass `entry` again */
	bool jumps_on;	    /* it may continue in another function, on the same stack pointer */
	ARRAY(struct body_exit) exits;
};

/* `size` may be 0 if unknown. Returns NULL, or why the function cannot be traced. */
const char *body__analyse(struct body *body, struct x86_decoder *decoder, uint64_t address,
			  uint64_t size, enum body_returns returns, enum place_keeping keeping);
void body__free(struct body *body);
