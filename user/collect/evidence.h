/*
 * What is noted of an open request, in case it turns out slow: its size, and the few threads,
 * modules and functions that have taken the most of its time. collect/causes.h weighs it.
 *
 * These functions take the thread's outermost request, and do nothing if it has none.
 */
#pragma once

#include "collect/size.h"
#include "collect/thread.h"

#define SUSPECTS 12

/* Roughly the subjects with the most time: a new one takes the place of the one with the least. */
struct suspects {
	struct suspect {
		const void *subject;
		uint64_t ns;
	} items[SUSPECTS];
};

struct request_evidence {
	struct size size;
	uint64_t output_tokens;
	struct suspects holders;   /* of the GIL, as texts that last as long as the collector */
	struct suspects modules;   /* rows, with their self time */
	struct suspects functions; /* profile_functions, with their sampled self time */
};

/* The first size that is given stays. */
void evidence__set_size(struct thread *thread, const struct size *size);
void evidence__add_tokens(struct thread *thread, uint64_t tokens);
void evidence__add_holder(struct thread *thread, const char *holder, uint64_t ns);
void evidence__add_module(struct thread *thread, const struct row *row, uint64_t self_ns);
void evidence__add_function(struct thread *thread, const void *function, uint64_t ns);
/* What has been noted of a request's span; all zeros if nothing. */
const struct request_evidence *evidence__of(const struct span *request);
