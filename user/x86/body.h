/*
 * Where to probe a native function so as to see each call begin and end, without harming it.
 *
 * A uretprobe is cheap, but it swaps the return address on the stack, and a process dies if an
 * exception is thrown through it or its stack is switched. It is used only when the code shows that
 * neither can happen. Otherwise every way out gets a probe of its own: in the function, in the cold
 * parts split off from it, and in the functions of the same file that it jumps to.
 */
#pragma once

#include "x86/place.h"

enum body_returns {
	BODY_RETURN_NEVER, /* a uretprobe would harm this process */
	BODY_RETURN_IF_SAFE,
	BODY_RETURN_TRUSTED, /* a C interface that is known not to unwind */
};

struct body_exit {
	uint64_t address;
	enum hit_kind hit_kind;
	int condition;
	bool tail_call; /* a jump to code that cannot be followed */
	bool own;	/* no call of another function passes here */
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
