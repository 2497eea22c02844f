/*
 * Turns hits in native functions into spans.
 *
 * A call's key is the stack pointer at its entry, which is the same at its exit. Keys fall as calls
 * nest, so any hit shows that the open calls with lower keys are over.
 */
#pragma once

#include "native/runtime.h"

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
	struct collector *collector;
	struct thread *thread;
	const struct native_site *site;
	const struct native_event *event; /* or more, as the site's reading says */
	uint64_t key;
};

/* A runtime's own handling of a site. */
typedef void native_hook_fn(const struct native_hit *hit);

/* One thing to do when an instruction is hit. */
struct native_site {
	enum native_action action;
	struct label *label; /* for an exit, only if it is certain whose exit it is */
	int key_offset;	     /* from the stack pointer */
	int condition;
	bool loops;	  /* the function may jump back to its own entry */
	bool jumps_on;	  /* the function may jump to another's entry, in the same call */
	bool shares_next; /* the next site is at the same instruction, without a probe */
	bool is_stepped;

	/* The rest is given by a runtime. */
	struct runtime *runtime; /* NULL for a plain function */
	uint8_t signature;	 /* for the cookie: it tells BPF where the arguments are; or 0 */
	bool is_variant;	 /* of the function with that signature */
	native_hook_fn *hook;	 /* NULL where BPF's reading is all that is wanted */
	void *context;
	enum reading reading;
	bool is_tail_call;
	bool returns_only; /* it is not wanted at tail calls */
};

/* The site of every return probe. */
extern const struct native_site native_site_return;

struct native_calls {
	struct collector *collector;
	ARRAY(struct native_site) sites;
	uint64_t step_ns; /* what a single step adds to a hit */
	struct runtime *runtimes;
	bool lossy; /* events have been lost, so an exit without an entry proves nothing */
};

void native_calls__handle(struct native_calls *calls, const struct native_event *event);
/* Marks the rows that the tracer's lost events can have been of, and no others. */
void native_calls__mark_losses(const struct native_calls *calls, const struct tracer *tracer);

/* For hooks. A span's time and site are filled in. */
void native_hit__open(const struct native_hit *hit, const struct span *span);
native_hook_fn native_hit__close;

/* The site that opened a native span. */
static inline const struct native_site *native_hit__site_of(const struct native_hit *hit,
							    const struct span *span)
{
	return &hit->calls->sites.items[span->site];
}
