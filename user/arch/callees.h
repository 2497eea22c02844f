/* The functions that a function calls by name, and what a simple one of them would return. */
#pragma once

#include "arch/arch.h"

struct direct_call {
	struct site site; /* the call itself, where the arguments are in place */
	uint64_t callee;
	/* If the first argument was just loaded from a structure: where, and its size; or else 0.
	 */
	int64_t loaded_offset;
	int loaded_size;
};

NAMED_ARRAY(direct_calls, struct direct_call);

/* Finds the calls and tail jumps that stay within the file. False if the code cannot be read. */
bool direct_calls__find(struct direct_calls *calls, struct decoder *decoder, uint64_t address,
			uint64_t size);

/* A copy of the start of one of the target's objects. Emulated code finds it at EMULATED_OBJECT. */
struct emulated_object {
	const uint8_t *bytes;
	size_t size;
	uint8_t *used; /* as long as `bytes`; gets 0xff for each byte that is read */
};

#define EMULATED_OBJECT (1ULL << 60)

/*
 * Works out what a function of one argument returns, without running it. It may read the object and
 * the file, branch, and call others like it. False if it does anything else, or takes too long.
 */
bool function__emulate(const struct binary *binary, uint64_t address, uint64_t argument,
		       const struct emulated_object *object, uint64_t *result);
