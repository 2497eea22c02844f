/*
 * Cheap places that show a function returning.
 *
 * The kernel single-steps a `ret`, at several times the cost of a jump, which it emulates. So the
 * probes go on the last jumps before each `ret`. Every call passes exactly one of them with its
 * condition met, and makes no other call after that.
 */
#pragma once

#include "protocol.h"
#include "arch/x86/insn.h"

struct exit_site {
	uint64_t address;
	enum hit_kind hit_kind;
	int condition;	/* for x86__is_taken(): when it holds, the function goes on to return */
	uint16_t depth; /* how far the stack has grown since the entry */
};

struct exit_sites {
	struct exit_site *items;
	size_t count;
	size_t capacity;
};

/* False if the function at `address` has a way out that cannot be probed. Free them either way. */
bool exit_sites__find(struct exit_sites *sites, struct x86_decoder *decoder, uint64_t address);
