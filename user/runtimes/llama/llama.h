/*
 * llama.cpp. A step, which is a call of llama_decode or llama_process, is the whole, and computing
 * its graph is the component. Sampling and tokenising happen between steps, and have rows beside
 * them. sequences.h counts the tokens.
 *
 * A step's row is `prefill` or `decode`, by its batch. llama_process's batch is opaque, and
 * llama_decode's may leave out the positions. But both hand theirs to a llama_batch_allocr, which
 * begins with a complete llama_batch. So the batch is read there, just after the step has begun. A
 * build without that class has it read from llama_decode's argument. A step whose batch is not read
 * keeps the row `step`.
 */
#pragma once

#include "native/runtime.h"

extern const struct runtime_ops llama_runtime;
