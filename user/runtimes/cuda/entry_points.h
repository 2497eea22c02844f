/* CUDA's entry points: what each does to the GPU's work, and where its arguments are. */
#pragma once

#include "runtimes/cuda/call.h"
#include "protocol.h"

#define CUDA_DRIVER_FILE "libcuda.so.1"

struct cuda_entry {
	const char *name;
	enum gpu_verb verb;
	enum gpu_direction direction; /* unless an argument tells */
	struct cuda_source sources[CUDA_VALUES];
	uint8_t stride; /* of a batch: from the size of one copy to that of the next */
};

/* Ends in one with no name. */
extern const struct cuda_entry cuda_entries[];

/* NULL for any other symbol. `per_thread` says whether stream 0 is each thread's own for it. */
const struct cuda_entry *cuda__find(const char *symbol, bool *per_thread);
/* Whether it is cudart's, shared or static, and not libcuda's. */
bool cuda_entry__is_runtime(const struct cuda_entry *entry);
bool cuda__is_driver_file(const char *name);
/* Whether this is one of the two libraries, or a function that a static cudart brings. */
bool cuda__is_own_code(const char *file_name, const char *symbol);
