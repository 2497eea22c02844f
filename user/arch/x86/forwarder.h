/*
 * A cheap exit for a function that passes its call on through a pointer and returns the status, as
 * the entry points of CUDA's driver do from release 575:
 *
 *		cmp	...		; has the driver shut down?
 *		je	refuse
 *		call	*pointer	; the work
 *		test	%eax, %eax
 *		jne	log_failure	; <- the probe
 *		leave
 *		ret
 *	refuse:	mov	$4, %eax
 *		ret			; <- and one here
 *
 * The kernel single-steps a probed ret, which costs several times as much as a branch, which it
 * emulates. At that branch the work is over and its status is in eax, so it serves as the exit.
 */
#pragma once

#include "arch/x86/reach.h"

#define FORWARDER_REFUSALS_MAX 4

struct forwarder {
	const struct insn *branch; /* the one that tests the status */
	int stack_growth;	   /* from the function's start to there */
	/* The rets that are reached without the call. */
	const struct insn *refusals[FORWARDER_REFUSALS_MAX];
	size_t refusal_count;
};

/* False if the function has another form. */
bool forwarder__match(struct forwarder *forwarder, const struct region *function);
