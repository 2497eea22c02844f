/* Tracing torch.compile: each compile is a call of one function, named for what it compiles. */
#pragma once

#include "collect/collector.h"
#include "runtimes/torch/dynamo.h"

struct compiler {
	struct stats *stats;
	const struct py_runtime *py;
	struct dynamo dynamo;
	bool late;
};

void compiler__init(struct compiler *compiler, struct collector *collector,
		    const struct py_runtime *py);
/* The label for compiles of this code object, or NULL if there is no room. */
struct label *compiler__label(struct compiler *compiler, uint64_t code);
/* Compiles can be seen only from now on. Says so, unless there has been none. */
void compiler__mark_late(struct compiler *compiler);
