/* What the arguments of instructions stand for, as the decompiler's values and Python's names. */
#pragma once

#include "inspect/frame.h"
#include "inspect/inspector.h"

struct variable {
	const char *name;
	bool is_cell, is_free, is_parameter;
	size_t stores;
	bool takes_name; /* it has held a function such as setattr */
};

/* A code object that is being decompiled. */
struct operands {
	struct inspector *inspector;
	const struct instructions *instructions;
	const struct map *literals; /* the strings that may be shown */
	struct frame *frame;
	struct variable *variables;
	struct value **constants; /* those that have been loaded */
	const char *heading;	  /* the `def`, and its `nonlocal` and `global` lines */
};

/* The members up to `frame` must be set. */
void operands__read(struct operands *operands, uint64_t code);
struct variable *operands__variable(struct operands *operands, size_t index);
struct value *operands__constant(struct operands *operands, size_t index);
/* The global, attribute or module that the instruction names. */
const char *operands__name(struct operands *operands, const struct instruction *instruction);
/* The global that the instruction names, as the function must write it. */
const char *operands__global(struct operands *operands, const struct instruction *instruction);
