/*
 * ExecuTorch. Method::execute is the whole, and its operators and delegates are the components.
 *
 * Kernels are hundreds of functions that call one another, some without symbols. But all are called
 * from one place in Method::execute_instruction, and all delegates from another. So the probes go
 * around those two calls, and the program itself names the rows. What the runtime does before and
 * after them is the framework's tax.
 */
#pragma once

#include "native/calls.h"

struct executorch {
	const struct process *process;
	bool by_instruction; /* a row for each, and not for each operator */
	uint64_t dump_limit; /* of each tensor; 0 if none are dumped */
	bool sees_operators;
	struct label *whole; /* Method::execute */
	struct map plans;    /* a set of the methods that have run, by address */
};

/* Records the .pte files that the process has open or mapped. */
void executorch__find_programs(const struct executorch *executorch, struct stats *stats);
void executorch__free(struct executorch *executorch);
