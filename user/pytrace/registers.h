/*
 * Register allocation: gives the processor's watchpoints, which every thread has, to the code
 * objects in pipeline/needs.h. The most pressing needs come first, and those that go without are
 * marked.
 */
#pragma once

#include "attach/watchpoints.h"
#include "pytrace/py_calls.h"
#include "pytrace/unprobed.h"

/* Set the first two members, and zero the rest. */
struct registers {
	struct py_calls *calls;
	const struct unprobed *unprobed;

	struct watch_register {
		struct shared_watchpoint watchpoint;
		uint64_t code; /* 0 if free */
		bool wakes;    /* the start of each call wakes us */
		uint64_t armed_ns;
		uint64_t covered_ns; /* since when its calls have been seen, by any means */
		uint64_t hits;	     /* as of the latest registers__find_busy() */
		uint64_t excess_ns;  /* what those have cost beyond their share of the time */
	} items[WATCH_REGISTERS];
	struct map too_busy;  /* a set of code objects that are called too often to watch */
	uint64_t closed_hits; /* by the kernel's count */
};

/* The register that watches this code, or NULL. */
const struct watch_register *registers__find(const struct registers *registers, uint64_t code);
/* How many are in use. */
size_t registers__count(const struct registers *registers);
/* Returns 0, or a negative errno: -E2BIG if a need that must have a register gets none. */
int registers__allocate(struct registers *registers);
/* Marks each need for the calls that can have been missed so far. */
void registers__mark_needs(const struct registers *registers);
/* A code object whose hits cost too much, or 0. It gets no register again. Call it each tick. */
uint64_t registers__find_busy(struct registers *registers, uint64_t elapsed_ns);
/* Takes back the registers of code objects that have been freed, and drops their needs. */
void registers__release_freed(struct registers *registers);
void registers__release_all(struct registers *registers);
