/*
 * ExecuTorch. Method::execute is the whole, and its operators and delegates are the components.
 *
 * Kernels are hundreds of functions that call one another, some without symbols. But all are called
 * from one place in Method::execute_instruction, and all delegates from another. So the probes go
 * around those two calls, and the program itself names the rows. What the runtime does before and
 * after them is the framework's tax.
 */
#pragma once

#include "native/native.h"

extern const struct runtime_ops executorch_runtime;

/*
 * `by_instruction` gives a row to each instruction, and not to each operator. A `dump_limit` other
 * than 0 dumps one execution's tensors, up to so many bytes of each.
 */
void executorch__configure(struct native *native, bool by_instruction, uint64_t dump_limit);
