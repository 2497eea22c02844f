/*
 * What tracing costs on this host. We put real probes on a few functions of our own, and time calls
 * of those with the programs switched off and then on.
 */
#pragma once

#include "attach/links.h"
#include "target/process.h"

struct costs {
	uint32_t hit_ns[HIT_KINDS]; /* HIT_WATCHED is 0 where watchpoints do not work */
	uint32_t event_ns;	    /* what a program adds that sends an event */
	uint32_t muted_ns;	    /* and one that finds a Python call of no interest */
	/* Of the time in a block copy, the part that is due to a watchpoint being armed. */
	double armed_share;
};

/* The programs to time, which start out switched off by `control`. */
struct cost_trial {
	struct links *links;
	const struct bpf_program *native, *python;
	int watch;
	struct control *control;
};

/*
 * Returns 0 or -errno. Leaves the trial's links open, since closing takes long, and leaves its
 * events and hit counts for the caller to clear.
 */
int costs__measure(struct costs *costs, const struct cost_trial *trial);
/* The cost of a hit that sends an event. */
uint64_t costs__of_hit(const struct costs *costs, enum hit_kind kind);
/* What a hit for a module's call costs beyond the trap. */
uint32_t costs__of_instance_work(const struct costs *costs);
