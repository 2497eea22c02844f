#include "inspect/syntax.h"

#include <string.h>

#define INDENT 4
#define INLINING_DEPTH_MAX 32
#define OPERANDS_ON_A_LINE 10

struct printer {
	FILE *out;
	unsigned int temporaries;
	int depth;
};

void block__add(struct block *block, struct statement *statement)
{
	block__join(block, &(struct block){ statement, statement });
}

void block__drop_last(struct block *block)
{
	block->last = block->last->previous;
	if (block->last)
		block->last->next = NULL;
	else
		block->first = NULL;
}

void block__join(struct block *block, const struct block *more)
{
	if (!more->first)
		return;
	more->first->previous = block->last;
	if (block->last)
		block->last->next = more->first;
	else
		block->first = more->first;
	block->last = more->last;
}

/* Whether the expression is written where it is used, and not where it was evaluated. */
static bool is_in_place(const struct expression *expression)
{
	switch (expression->kind) {
	case EXPRESSION_ATOM:
		return true;
	case EXPRESSION_LOCAL:
		return !expression->is_stale || expression->is_inlined;
	case EXPRESSION_DISPLAY:
		return expression->uses == 1;
	default:
		return expression->is_inlined;
	}
}

static bool is_printed(const struct statement *statement)
{
	return statement->kind != STATEMENT_EVALUATE || !is_in_place(statement->expression);
}

/* The nearest statement that is printed, from this one back. */
static struct statement *last_printed(struct statement *statement)
{
	while (statement && !is_printed(statement))
		statement = statement->previous;
	return statement;
}

/* NOLINTBEGIN(misc-no-recursion): the decompiler bounds the depth of blocks and of displays */

/*
 * Inlines `operand` if the statement just `before` evaluates it, and then its own operands, last
 * first. Returns the statement that then comes just before.
 */
static struct statement *inline_into(struct expression *operand, struct statement *before,
				     int depth)
{
	if (before && before->kind == STATEMENT_EVALUATE && before->expression == operand &&
	    operand->uses == 1 && depth < INLINING_DEPTH_MAX) {
		operand->is_inlined = true;
		before = last_printed(before);
	} else if (operand->kind != EXPRESSION_DISPLAY || !is_in_place(operand)) {
		return before;
	}
	for (size_t i = operand->count; i--;)
		before = inline_into(operand->operands[i], before, depth + 1);
	return before;
}

static void inline_operations(struct block *block)
{
	for (struct statement *statement = last_printed(block->last), *before; statement;
	     statement = before) {
		struct expression *expression = statement->expression;

		before = last_printed(statement->previous);
		if (statement->kind != STATEMENT_EVALUATE && statement->kind != STATEMENT_TRY)
			before = inline_into(expression, before, 0);
		for (size_t i = statement->kind == STATEMENT_EVALUATE ? expression->count : 0; i--;)
			before = inline_into(expression->operands[i], before, 0);
	}
}

static void print_operand(struct printer *printer, struct expression *operand, bool as_primary);

static void begin_line(const struct printer *printer, const char *text)
{
	fprintf(printer->out, "%*s%s", INDENT * printer->depth, "", text);
}

static void print_text(struct printer *printer, const struct expression *expression,
		       const char *text)
{
	const bool is_long = expression->count > OPERANDS_ON_A_LINE;
	size_t next = expression->assigns;

	printer->depth += is_long;
	for (; *text; text++) {
		if ((*text == *ANY || *text == *PRIMARY) && next < expression->count) {
			print_operand(printer, expression->operands[next++], *text == *PRIMARY);
		} else if (is_long && *text == ' ' && text[-1] == ',') {
			fputc('\n', printer->out);
			begin_line(printer, "");
		} else {
			fputc(*text, printer->out);
		}
	}
	printer->depth -= is_long;
	if (expression->assigns) {
		fputs(" = ", printer->out);
		print_operand(printer, expression->operands[0], false);
	}
}

static void print_operand(struct printer *printer, struct expression *operand, bool as_primary)
{
	const bool is_enclosed = as_primary && operand->is_operator;

	if (!is_in_place(operand)) {
		operand->number = operand->number ?: ++printer->temporaries;
		fprintf(printer->out, "__t%u", operand->number);
		return;
	}
	fputs(is_enclosed ? "(" : "", printer->out);
	print_text(printer, operand, operand->text);
	fputs(is_enclosed ? ")" : "", printer->out);
}

static bool is_empty(const struct block *block)
{
	return !last_printed(block->last);
}

static void print_block(struct printer *printer, struct block *block);

static void print_if(struct printer *printer, struct statement *statement)
{
	struct expression *condition = statement->expression;

	begin_line(printer, "if ");
	if (statement->kind == STATEMENT_IF) {
		print_operand(printer, condition, false);
	} else if (condition->negated_text && is_in_place(condition)) {
		print_text(printer, condition, condition->negated_text);
	} else {
		fputs("not ", printer->out);
		print_operand(printer, condition, true);
	}
	fputs(":\n", printer->out);
	print_block(printer, &statement->body);
	if (is_empty(&statement->other))
		return;
	begin_line(printer, "else:\n");
	print_block(printer, &statement->other);
}

static void print_statement(struct printer *printer, struct statement *statement)
{
	struct expression *expression = statement->expression;

	if (statement->kind == STATEMENT_TRY) {
		begin_line(printer, "try:\n");
		print_block(printer, &statement->body);
		begin_line(printer, "except BaseException:\n");
		print_block(printer, &statement->other);
	} else if (statement->kind == STATEMENT_FOR) {
		begin_line(printer, "for ");
		print_operand(printer, statement->target, false);
		fputs(" in ", printer->out);
		print_operand(printer, expression, false);
		fputs(":\n", printer->out);
		print_block(printer, &statement->body);
	} else if (statement->kind == STATEMENT_EVALUATE) {
		begin_line(printer, "");
		if (expression->uses) {
			print_operand(printer, expression, false);
			fputs(" = ", printer->out);
		}
		print_text(printer, expression, expression->text);
		fputc('\n', printer->out);
	} else {
		print_if(printer, statement);
	}
}

static void print_block(struct printer *printer, struct block *block)
{
	printer->depth++;
	inline_operations(block);
	if (is_empty(block))
		begin_line(printer, "pass\n");
	for (struct statement *statement = block->first; statement; statement = statement->next) {
		if (is_printed(statement))
			print_statement(printer, statement);
	}
	printer->depth--;
}

/* NOLINTEND(misc-no-recursion) */

void block__print(struct block *block, FILE *out)
{
	print_block(&(struct printer){ out }, block);
}
