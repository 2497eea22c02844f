/*
 * Turns hits in native functions into spans.
 *
 * A call's key is the stack pointer at its entry, which is the same at its exit. Keys fall as calls
 * nest, so any hit shows that the open calls with lower keys are over.
 */
#pragma once

#include "collect/collector.h"
#include "runtimes/cuda/entry_points.h"
#include "runtimes/cuda/callers.h"

/* In the order in which they apply when they share an instruction. */
enum native_action {
	NATIVE_THROW,
	NATIVE_CATCH,
	NATIVE_HOOK,
	NATIVE_ENTER,
	NATIVE_EXIT,
	NATIVE_TAIL_CALL,
};

/* What a hook is given. */
struct native_hit {
	struct native_calls *calls;
	struct thread *thread;
	const struct native_site *site;
	const struct native_event *event; /* or more, as the site's reading says */
	uint64_t key;
};

/* A runtime's own handling of a site. */
typedef void native_hook_fn(const struct native_hit *hit);

struct native_site {
	enum native_action action;
	struct label *label; /* for an exit, only if it is certain whose exit it is */
	int key_offset;	     /* from the stack pointer */
	int condition;
	const struct cuda_entry *cuda; /* for the entry of a span of CUDA's */
	bool in_runtime;
	bool per_thread;
	bool loops;
	bool jumps_on;
	bool shares_next; /* the next site is at the same instruction, without a probe */
	bool is_stepped;

	native_hook_fn *hook; /* NULL where BPF's reading is all that is wanted */
	void *context;
	enum reading reading;
	bool is_tail_call;
	bool returns_only; /* it is not wanted at tail calls */
};

/* That of every return probe. */
extern const struct native_site native_site_return;

struct native_calls {
	struct collector *collector;
	ARRAY(struct native_site) sites;
	uint64_t step_ns; /* what a single step adds to a hit */
	struct callers callers;
	uint64_t driver_ns; /* from then on CUDA's driver sees what its runtime does; or 0 */
	bool lossy;	    /* events were lost, so an exit may lack its entry for that reason */
};

void native_calls__handle(struct native_calls *calls, const struct native_event *event);
/* For hooks. A span's time and site are filled in. */
void native_hit__open(const struct native_hit *hit, const struct span *span);
native_hook_fn native_hit__close;
