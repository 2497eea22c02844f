/* Turns the raw arguments and results of CUDA's entry points into a gpu_call. */
#pragma once

#include "runtimes/cuda/entry_points.h"

/* What BPF is to read at each entry point, by cuda_entry__index(). */
void cuda_calls__describe(struct cuda_signature signatures[CUDA_SIGNATURES]);
/* The index is never 0. */
uint8_t cuda_entry__index(const struct cuda_entry *entry);

static inline const struct cuda_entry *cuda_entry__at(uint8_t index)
{
	return &cuda_entries[index - 1];
}

void cuda_calls__read_entry(struct gpu_call *call, const struct cuda_entry *entry, bool per_thread,
			    const struct cuda_event *event);
void cuda_calls__read_return(struct gpu_call *call, const struct native_event *event);
