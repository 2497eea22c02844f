/*
 * Turns the bytecode that Dynamo writes back into Python.
 *
 * That code is a narrow subset. It calls the graph, replays side effects, runs the one instruction
 * that broke the graph, and calls a resume function. Its only loops are plain `for` loops that
 * refill a dict, and its only exception handlers leave a context manager and raise again. Anything
 * else gets a disassembly.
 *
 * The instructions (instructions.c) are evaluated (evaluate.c) on a stack of symbolic values
 * (frame.c), which leaves statements behind (syntax.c). This file follows the control flow: it
 * evaluates each side of a branch on its own copy of the stack, until the two meet or return.
 */
#include "inspect/inspector.h"

#include <string.h>

#include "base/text.h"
#include "inspect/constants.h"
#include "inspect/evaluate.h"

#define ENDED SIZE_MAX /* in place of an index: the path has returned, raised or looped */
#define NESTING_MAX 64
#define STACK_SLACK 2 /* beyond co_stacksize, which Dynamo works out itself */
#define STEP_COST 64
#define RERAISE "raise"
#define CONTINUE "continue"

struct decompiler {
	struct arena arena;
	struct frame frame;
	struct operands operands;
	const struct instructions *instructions;
	struct block body;
	size_t handler; /* of the try that is being evaluated, or 0 */
	size_t loop;	/* the FOR_ITER of the innermost loop, or 0 */
	bool is_handling;
	int nesting;
};

static struct statement *add_statement(struct decompiler *decompiler, enum statement_kind kind,
				       struct expression *expression)
{
	struct statement *statement = arena__alloc(&decompiler->arena, sizeof(*statement));

	*statement = (struct statement){ kind, expression };
	block__add(decompiler->frame.path.block, statement);
	return statement;
}

static size_t forward(struct decompiler *decompiler, size_t from, size_t to)
{
	if (to <= from)
		arena__give_up(&decompiler->arena, "it has a loop that is no plain for");
	return to;
}

/* Adds the last statement of a path. */
static size_t end_with(struct decompiler *decompiler, const char *text, size_t operands)
{
	struct frame *frame = &decompiler->frame;

	frame__evaluate(frame, EXPRESSION_OPERATION, text, frame__pop_many(frame, operands));
	return ENDED;
}

/* Adds the `if` whose body runs when the jump is not taken. */
static struct statement *add_if(struct decompiler *decompiler, const char *jump)
{
	struct frame *frame = &decompiler->frame;
	struct value *condition =
		text__ends(jump, "_OR_POP") ? *frame__slot(frame, 1) : frame__pop(frame);

	if (strstr(jump, "_NONE"))
		condition = frame__evaluate(frame, EXPRESSION_OPERATION,
					    strstr(jump, "_NOT_") ? PRIMARY " is None"
								  : PRIMARY " is not None",
					    VALUES(condition));
	return add_statement(decompiler, strstr(jump, "_TRUE") ? STATEMENT_IF_NOT : STATEMENT_IF,
			     frame__use(frame, condition));
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than NESTING_MAX */

static size_t run(struct decompiler *decompiler, size_t at, size_t until);

/* These return the index of the instruction that comes next. */

static size_t run_if(struct decompiler *decompiler, size_t at)
{
	const struct instruction *jump = &decompiler->instructions->items[at];
	struct frame *frame = &decompiler->frame;
	size_t next[2] = { at + 1, forward(decompiler, at, jump->target) };
	struct statement *statement = add_if(decompiler, jump->opcode->name);
	const struct frame origin = *frame;
	struct path paths[2] = { frame__fork(frame, &statement->body),
				 frame__fork(frame, &statement->other) };

	paths[0].stack.count -= text__ends(jump->opcode->name, "_OR_POP");
	/* The side that is behind catches up. */
	while (next[0] != next[1] && next[0] != ENDED && next[1] != ENDED) {
		const size_t behind = next[1] < next[0], from = next[behind];

		frame->path = paths[behind];
		next[behind] = run(decompiler, from, next[!behind]);
		paths[behind] = frame->path;
		if (next[behind] == from)
			arena__give_up(&decompiler->arena, "a branch leaves a try");
	}
	if (next[0] == next[1]) {
		frame__merge(frame, &origin, paths);
		return next[0];
	}
	frame->path = paths[next[0] == ENDED];
	frame->path.block = origin.path.block;
	return next[next[0] == ENDED];
}

static bool ends_with(const struct block *block, const char *keyword)
{
	return block->last && block->last->kind == STATEMENT_EVALUATE &&
	       !strcmp(block->last->expression->text, keyword);
}

static bool only_raises(const struct block *block)
{
	return block->first == block->last && ends_with(block, RERAISE);
}

/* Starts a path whose stack has `depth` values that it may not use. */
static void begin_apart(struct frame *frame, struct block *block, size_t depth)
{
	frame->path = frame__fork(frame, block);
	frame->path.stack.count = 0;
	for (size_t i = 0; i < depth; i++)
		frame__push(frame, frame__value(frame, VALUE_UNKNOWN));
}

/* The body is evaluated only once, so it is kept from the values that were made before the loop. */
static size_t run_for(struct decompiler *decompiler, size_t at)
{
	const struct instructions *all = decompiler->instructions;
	const size_t outer = decompiler->loop, end = forward(decompiler, at, all->items[at].target);
	const int minor = decompiler->operands.inspector->py->layout->probe.minor;
	struct frame *frame = &decompiler->frame;
	struct statement *statement =
		add_statement(decompiler, STATEMENT_FOR, frame__use(frame, frame__pop(frame)));
	struct value *item = frame__temporary(frame);
	const struct path path = frame->path;

	statement->target = frame__use(frame, item);
	begin_apart(frame, &statement->body, path.stack.count + 1);
	frame__push(frame, item);
	decompiler->loop = at;
	if (run(decompiler, at + 1, end) != ENDED)
		arena__give_up(&decompiler->arena, "it breaks out of a loop");
	if (ends_with(&statement->body, CONTINUE))
		block__drop_last(&statement->body);
	decompiler->loop = outer;
	frame->path = path;
	return end + (minor >= 12) + (minor >= 13); /* past those that drop the iterator */
}

/* A handler must raise again, so it has no use for what lies beneath the exception. */
static void run_handler(struct decompiler *decompiler, size_t at, struct block *block)
{
	const struct instruction *covered = &decompiler->instructions->items[at];
	struct frame *frame = &decompiler->frame;
	const struct path path = frame->path;
	const bool was_handling = decompiler->is_handling;

	begin_apart(frame, block, covered->handler_depth);
	frame__push(frame, frame__value(frame, VALUE_EXCEPTION));
	decompiler->is_handling = true;
	run(decompiler, forward(decompiler, at, covered->handler), ENDED);
	decompiler->is_handling = was_handling;
	frame->path = path;
}

static size_t run_try(struct decompiler *decompiler, size_t at)
{
	struct path *path = &decompiler->frame.path;
	struct block *outer = path->block, body = { NULL }, except = { NULL };
	struct statement *statement;
	size_t next;

	path->block = &body;
	decompiler->handler = decompiler->instructions->items[at].handler;
	next = run(decompiler, at, ENDED);
	decompiler->handler = 0;
	path->block = outer;
	if (!body.first)
		return next;
	run_handler(decompiler, at, &except);
	if (only_raises(&except)) {
		block__join(outer, &body);
	} else if (only_raises(&body)) {
		block__join(outer, &except);
	} else {
		statement = add_statement(decompiler, STATEMENT_TRY, NULL);
		statement->body = body;
		statement->other = except;
	}
	return next;
}

static size_t run_instruction(struct decompiler *decompiler, size_t at)
{
	const struct instruction *instruction = &decompiler->instructions->items[at];
	const char *name = instruction->opcode->name;
	struct frame *frame = &decompiler->frame;

	if (strstr(name, "JUMP") && strstr(name, "_IF_"))
		return run_if(decompiler, at);
	if (!strcmp(name, "GET_ITER") && at + 1 < decompiler->instructions->count &&
	    instruction__is(instruction + 1, "FOR_ITER"))
		return run_for(decompiler, at + 1);
	if (text__begins(name, "JUMP_") && decompiler->loop &&
	    instruction->target == decompiler->loop && !decompiler->is_handling)
		return end_with(decompiler, CONTINUE, 0);
	if (text__begins(name, "JUMP_"))
		return forward(decompiler, at, instruction->target);
	if (!strcmp(name, "RERAISE") && (*frame__slot(frame, 1))->kind == VALUE_EXCEPTION)
		return end_with(decompiler, RERAISE, 0);
	if (!strcmp(name, "RETURN_CONST")) {
		frame__push(frame,
			    operands__constant(&decompiler->operands, instruction->argument));
	} else if (strcmp(name, "RETURN_VALUE") != 0) {
		evaluate__instruction(&decompiler->operands, instruction);
		return at + 1;
	}
	if (decompiler->is_handling)
		arena__give_up(&decompiler->arena, "it catches an exception");
	return end_with(decompiler, "return " ANY, 1);
}

/* Evaluates one path until it gets to `until` or beyond, or leaves the current try. */
static size_t run(struct decompiler *decompiler, size_t at, size_t until)
{
	if (++decompiler->nesting > NESTING_MAX)
		arena__give_up(&decompiler->arena, "its branches are nested too deeply");
	while (at < until) {
		arena__spend(&decompiler->arena, STEP_COST);
		if (at >= decompiler->instructions->count)
			arena__give_up(&decompiler->arena, "it does not return");
		if (decompiler->instructions->items[at].handler == decompiler->handler)
			at = run_instruction(decompiler, at);
		else if (!decompiler->handler)
			at = run_try(decompiler, at);
		else
			break;
	}
	decompiler->nesting--;
	return at;
}

/* NOLINTEND(misc-no-recursion) */

/* False if it gave up; the arena then has the reason. */
static bool decompile(struct decompiler *decompiler, uint64_t code)
{
	const struct py_runtime *py = decompiler->operands.inspector->py;
	const int minor = py->layout->probe.minor;
	struct frame *frame = &decompiler->frame;

	if (setjmp(decompiler->arena.escape))
		return false;
	if (minor < 11 || minor > 14)
		arena__give_up(&decompiler->arena, "that takes Python 3.11 to 3.14");
	if (!decompiler->instructions->whole)
		arena__give_up(&decompiler->arena, "a debugger or the JIT has changed it");
	frame->stack_size =
		(size_t)py__int(py, code, py->layout->probe.code_stacksize) + STACK_SLACK;
	frame->path = frame__fork(frame, &decompiler->body);
	operands__read(&decompiler->operands, code);
	run(decompiler, 0, ENDED);
	return true;
}

/* As comments, so that the text is still Python. */
static void disassemble(const struct operands *operands, const char *reason, FILE *out)
{
	const struct instructions *instructions = operands->instructions;
	const struct py_runtime *py = operands->inspector->py;

	fprintf(out, "# Not decompiled, because %s. This is its disassembly.\n", reason);
	array__for_each(instruction, instructions) {
		const uint64_t operand =
			instructions__operand(instructions, instruction, py->layout->probe.minor);
		char raw[PY_NAME_MAX], shown[80] = "", *constant = NULL;

		if (!inspector__may_go_on(operands->inspector))
			break;
		if (instruction->opcode->operand == OPERAND_CONSTANT)
			constant = constant__text(operands->inspector, operand, operands->literals);
		else if (py_str__read(py, operand, raw, sizeof(raw)))
			text__escape(shown, sizeof(shown), raw);
		else if (instruction->target && instruction->target < instructions->count)
			snprintf(shown, sizeof(shown), "to %u",
				 2 * instructions->items[instruction->target].position);
		if (constant)
			text__escape(shown, sizeof(shown), constant);
		fprintf(out, "# %6u %-28s %u", 2 * instruction->position, instruction->opcode->name,
			instruction->argument);
		fprintf(out, shown[0] ? " (%s)\n" : "%s\n", shown);
		free(constant);
	}
	if (!instructions->whole)
		fputs("# The rest cannot be read.\n", out);
}

json_t *code__decompile(struct inspector *inspector, uint64_t code, const struct map *literals)
{
	struct instructions instructions =
		instructions__read(inspector->py, &inspector->opcodes, code);
	struct decompiler decompiler = {
		.frame = { &decompiler.arena },
		.operands = { inspector, &instructions, literals, &decompiler.frame },
		.instructions = &instructions,
	};
	char *text = NULL;
	size_t size;
	FILE *out = instructions.count && inspector__may_go_on(inspector)
			    ? open_memstream(&text, &size)
			    : NULL;
	json_t *json = NULL;

	if (out && decompile(&decompiler, code)) {
		fputs(decompiler.operands.heading, out);
		block__print(&decompiler.body, out);
	} else if (out) {
		disassemble(&decompiler.operands, decompiler.arena.reason, out);
	}
	if (out && !fclose(out))
		json = inspector__lines(inspector, text);
	free(text);
	arena__free(&decompiler.arena);
	instructions__free(&instructions);
	return json;
}
