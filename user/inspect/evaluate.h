/* What each instruction does to the decompiler's frame. Jumps and returns are in decompile.c. */
#pragma once

#include "inspect/operands.h"

/* Gives up on an instruction that it does not know. It may look at the instructions around. */
void evaluate__instruction(struct operands *operands, const struct instruction *instruction);

/* --- For the evaluators --- */

/* One instruction being evaluated. */
struct step {
	struct operands *operands;
	struct frame *frame;
	const struct instruction *instruction;
	size_t argument;
	const char *text; /* from its evaluator */
	int minor;	  /* Python's version */
};

struct evaluator {
	const char *name; /* of the opcode; NULL ends a table */
	void (*evaluate)(const struct step *step);
	const char *text;
};

extern const struct evaluator expression_evaluators[], call_evaluators[];

#define FORMAT(step, ...) arena__format((step)->frame->arena, __VA_ARGS__)

__attribute__((noreturn)) void step__refuse(const struct step *step);
/* Adds a statement that evaluates `text` on the operands. */
struct value *step__operate(const struct step *step, const char *text, struct values operands);
/* Replaces the top `count` values with the result of `text`. */
struct value *step__apply(const struct step *step, const char *text, size_t count);
/* Puts a NULL beside the callable on top: beneath it up to 3.12, and then above. */
void step__add_null(const struct step *step);
