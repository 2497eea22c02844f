/* Counting the calls of modules. See struct module_call. */
#pragma once

#include "collect/collector.h"

#define MODULES_DEPTH_MAX 256

/* What a source knows of a call that begins. */
struct module_entry {
	struct label *label;
	uint64_t key;
	uint64_t subject;
	uint64_t forward;
	uint64_t begin_ns;
	uint64_t code;		/* for the span, if it gets one */
	bool has_unseen_caller; /* a module that was called by name, and has no open call */
	bool underway;
};

/*
 * Returns the call's row, or NULL if the call is lost. A call that is in no module and no pipeline,
 * and is no component, gets a span too, and so stands in for a request.
 */
struct row *modules__enter(struct collector *collector, struct thread *thread,
			   const struct module_entry *entry);
/* The call that bears `key`, if any, ends now. collector__exit() does this. */
void modules__exit(struct collector *collector, struct thread *thread, uint64_t key,
		   uint64_t now_ns);
/* The calls that began with so many spans open, or more, ended at some time unknown. */
void modules__abandon(struct collector *collector, struct thread *thread, size_t depth);
/* Whether any thread has had a call of this module open at that time or later. */
bool modules__have_run_since(const struct label *label, uint64_t ns);

/* The innermost open call of a module, or NULL. */
static inline struct module_call *modules__top(const struct thread *thread)
{
	return thread->modules.count ? &thread->modules.items[thread->modules.count - 1] : NULL;
}
