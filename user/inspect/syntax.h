/*
 * The Python that the decompiler writes: blocks of statements, and their expressions.
 *
 * Every operation is first a statement of its own, which puts its result in a temporary. That keeps
 * the bytecode's order of evaluation however it shuffles the stack. block__print() then moves an
 * operation into its one user, wherever Python would still evaluate it at the same moment.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* In the text of an expression, these stand for its operands, in order. */
#define ANY "\1"     /* as it is */
#define PRIMARY "\2" /* in parentheses, if it is an operator */

struct expression {
	enum expression_kind {
		EXPRESSION_ATOM,      /* a constant: its text will do anywhere */
		EXPRESSION_LOCAL,     /* a read of a variable: likewise, unless it `is_stale` */
		EXPRESSION_DISPLAY,   /* builds a list or the like, which has no other effect */
		EXPRESSION_OPERATION, /* must be evaluated once, in its turn */
		EXPRESSION_TEMPORARY, /* has no text, and is assigned by other statements */
	} kind;
	const char *text;
	const char *negated_text;     /* may be NULL */
	struct expression **operands; /* in the order of evaluation */
	size_t count;
	bool is_operator;
	bool assigns;  /* the text is a target, and the first operand is the value for it */
	bool is_stale; /* the variable changes before the value's last use */
	size_t uses;

	/* For block__print(). */
	bool is_inlined;
	unsigned int number;
};

struct block {
	struct statement *first, *last;
};

struct statement {
	enum statement_kind {
		STATEMENT_EVALUATE, /* into a temporary, if it is used */
		STATEMENT_IF,
		STATEMENT_IF_NOT,
		STATEMENT_FOR,
		STATEMENT_TRY, /* has no expression */
	} kind;
	struct expression *expression;
	struct expression *target; /* of a for */
	struct block body, other;  /* `other` is the else, or the except */
	struct statement *previous, *next;
};

void block__add(struct block *block, struct statement *statement);
void block__drop_last(struct block *block);
/* Moves the statements of `more` to the end of `block`. */
void block__join(struct block *block, const struct block *more);
/* Prints it as a function's body. */
void block__print(struct block *block, FILE *out);
