/* Compiles: the calls that a source says are a compiler's, and the stages that they stall. */
#pragma once

#include "collect/thread.h"

#define COMPILES_MAX 1024
#define COMPILE_PREFIX "compile/" /* of a label, before the function that is compiled */

enum compile_kind {
	COMPILE_UNKNOWN,
	COMPILE_FIRST,
	COMPILE_AGAIN,
	COMPILE_FAILED,
};

/* All compiles of one function that stalled one stage, for one reason. */
struct compile {
	struct compile_key {
		const struct row *row;
		const struct row *stage; /* NULL outside all rows */
		uint64_t kind;
		char reason[STATS_NAME_MAX]; /* empty if there is none */
	} key;
	uint64_t count;
	uint64_t total_ns;
};

struct compiles {
	/* Fills in the kind and the reason of a compile that has just ended. May be NULL. */
	void (*describe)(const struct span *span, uint64_t end_ns, struct compile_key *key,
			 void *context);
	void *context;
	struct map all;
};

const char *compile_kind__word(enum compile_kind kind);
/* The span on top of the stack has begun. */
void compiles__begin(struct thread *thread);
/*
 * The span on top ends now. Returns its entry, which lasts until compiles__free(); or NULL when out
 * of memory. Beyond COMPILES_MAX, reasons are left out.
 */
struct compile *compiles__end(struct compiles *compiles, struct thread *thread, uint64_t now_ns);
void compiles__reset(struct compiles *compiles);
void compiles__copy(const struct compiles *compiles, struct builder *builder);
void compiles__free(struct compiles *compiles);
