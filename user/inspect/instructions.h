/*
 * A code object's instructions, as the compiler wrote them. Opcodes are renumbered in every version
 * of Python, so they are known by name, from the tables of the target's own `dis` module.
 */
#pragma once

#include "cpython/values.h"

#define OPCODE_NAME_MAX 48

struct opcode {
	char name[OPCODE_NAME_MAX]; /* a specialized opcode has that of the general one */
	uint8_t caches;		    /* code units that follow the instruction */
	enum operand {
		OPERAND_NUMBER,
		OPERAND_CONSTANT,
		OPERAND_NAME,
		OPERAND_VARIABLE,
		OPERAND_JUMP,
		OPERAND_ABSOLUTE_JUMP,
	} operand;
};

struct opcodes {
	struct opcode table[256];
};

struct instruction {
	const struct opcode *opcode;
	uint32_t argument;
	uint32_t position;    /* in code units, of its first EXTENDED_ARG if it has any */
	size_t target;	      /* the index of the instruction that it jumps to, or 0 */
	size_t handler;	      /* the index of the one that catches its exceptions, or 0 */
	size_t handler_depth; /* of the stack there, beneath the exception */
};

struct instructions {
	struct instruction *items;
	size_t count;
	size_t capacity;
	bool whole; /* else a debugger or the JIT has replaced the next one */
	struct py_objects constants, names, variables;
};

/* `opcodes` must be zeroed. None gets a name if the process has not imported `dis`; Dynamo does. */
void opcodes__read(struct opcodes *opcodes, const struct py_runtime *py);

/* None if the code cannot be read. `opcodes` must outlive them. */
struct instructions instructions__read(const struct py_runtime *py, const struct opcodes *opcodes,
				       uint64_t code);
/* The constant, name or variable that the argument stands for; or 0. */
uint64_t instructions__operand(const struct instructions *instructions,
			       const struct instruction *instruction, int minor_version);
void instructions__free(struct instructions *instructions);
bool instruction__is(const struct instruction *instruction, const char *name);
