/* Finds an instruction's evaluator, and has those for the stack, constants and variables. */
#include "inspect/evaluate.h"

#include <string.h>

#include "base/text.h"

#define OUTPUTS_PREFIX "graph_out_"
#define CACHE_PREFIX "tmp_"

void step__refuse(const struct step *step)
{
	arena__give_up(step->frame->arena, "it has the instruction %s",
		       step->instruction->opcode->name);
}

struct value *step__operate(const struct step *step, const char *text, struct values operands)
{
	return frame__evaluate(step->frame, EXPRESSION_OPERATION, text, operands);
}

struct value *step__apply(const struct step *step, const char *text, size_t count)
{
	struct value *result = step__operate(step, text, frame__pop_many(step->frame, count));

	frame__push(step->frame, result);
	return result;
}

/* --- The stack --- */

static void ignore(const struct step *step)
{
}

static void pop(const struct step *step)
{
	frame__pop(step->frame);
}

static void push_null(const struct step *step)
{
	frame__push(step->frame, frame__value(step->frame, VALUE_NULL));
}

static void copy(const struct step *step)
{
	frame__push(step->frame, *frame__slot(step->frame, step->argument));
}

static void swap(const struct step *step)
{
	frame__swap(step->frame, step->argument);
}

void step__add_null(const struct step *step)
{
	push_null(step);
	if (step->minor <= 12)
		frame__swap(step->frame, 2);
}

static void push_exception_info(const struct step *step)
{
	frame__push(step->frame, frame__value(step->frame, VALUE_UNKNOWN));
	frame__swap(step->frame, 2);
}

/* --- Constants and variables --- */

static void load_constant(const struct step *step)
{
	frame__push(step->frame, operands__constant(step->operands, step->argument));
}

static void load_small_int(const struct step *step)
{
	struct value *value = frame__atom(step->frame, FORMAT(step, "%zu", step->argument));

	value->is_int = true;
	value->number = (int64_t)step->argument;
	frame__push(step->frame, value);
}

static void load_variable(const struct step *step, size_t index)
{
	const struct variable *variable = operands__variable(step->operands, index);
	struct value *value;

	if (variable->is_cell) { /* the cell itself, which only a closure can reach */
		value = frame__atom(step->frame,
				    FORMAT(step, "(lambda: %s).__closure__[0]", variable->name));
	} else {
		value = frame__read_variable(step->frame, variable->name, &variable->stores);
		value->is_outputs = text__begins(variable->name, OUTPUTS_PREFIX);
		value->takes_name = variable->takes_name;
	}
	frame__push(step->frame, value);
}

static void store_variable(const struct step *step, size_t index)
{
	struct variable *variable = operands__variable(step->operands, index);
	struct frame *frame = step->frame;
	struct value *value = frame__pop(frame);

	if (variable->is_cell)
		step__refuse(step);
	frame__assign(frame, variable->name, VALUES(value));
	variable->stores++;
	variable->takes_name = value->takes_name;
	/* A copy that stays on the stack can go by the variable's name. */
	if (frame->path.stack.count && *frame__slot(frame, 1) == value) {
		frame__pop(frame);
		load_variable(step, index);
	}
}

static void load_fast(const struct step *step)
{
	load_variable(step, step->argument);
}

static void store_fast(const struct step *step)
{
	store_variable(step, step->argument);
}

/* The step's text has an L or an S for each half of the argument: a load or a store. */
static void move_two(const struct step *step)
{
	const size_t indices[] = { step->argument >> 4, step->argument & 15 };

	for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
		if (step->text[i] == 'L')
			load_variable(step, indices[i]);
		else
			store_variable(step, indices[i]);
	}
}

/* Dynamo deletes its own variables only to free memory sooner. That is left out. */
static void delete_variable(const struct step *step)
{
	struct variable *variable = operands__variable(step->operands, step->argument);

	if (text__begins(variable->name, OUTPUTS_PREFIX) ||
	    text__begins(variable->name, CACHE_PREFIX))
		return;
	step__operate(step, FORMAT(step, "del %s", variable->name), NO_VALUES);
	variable->stores++;
}

static void load_from_cell(const struct step *step)
{
	step__apply(step, operands__variable(step->operands, step->argument)->name, 0);
}

static void store_in_cell(const struct step *step)
{
	frame__assign(step->frame, operands__variable(step->operands, step->argument)->name,
		      frame__pop_many(step->frame, 1));
}

static void load_global(const struct step *step)
{
	static const char *const never_rebound[] = { "__compiled_fn", "__resume_at", "__import_",
						     "__builtins_dict" };
	const char *name = operands__global(step->operands, step->instruction);
	bool is_constant = false;

	for (size_t i = 0; i < ARRAY_SIZE(never_rebound); i++)
		is_constant |= text__begins(name, never_rebound[i]);
	if (is_constant)
		frame__push(step->frame, frame__atom(step->frame, name));
	else
		step__apply(step, name, 0);
	if (step->argument & 1)
		step__add_null(step);
}

static void store_global(const struct step *step)
{
	frame__assign(step->frame, operands__global(step->operands, step->instruction),
		      frame__pop_many(step->frame, 1));
}

static void delete_global(const struct step *step)
{
	step__operate(step,
		      FORMAT(step, "del %s", operands__global(step->operands, step->instruction)),
		      NO_VALUES);
}

static void import_name(const struct step *step)
{
	const char *name = operands__name(step->operands, step->instruction);

	step__apply(
		step,
		FORMAT(step, "__import__('%s', globals(), level=" ANY ", fromlist=" ANY ")", name),
		2);
}

static const struct evaluator variable_evaluators[] = {
	{ "COPY", copy },
	{ "COPY_FREE_VARS", ignore },
	{ "DELETE_DEREF", delete_variable },
	{ "DELETE_FAST", delete_variable },
	{ "DELETE_GLOBAL", delete_global },
	{ "IMPORT_NAME", import_name },
	{ "KW_NAMES", ignore },
	{ "LOAD_CLOSURE", load_fast },
	{ "LOAD_CONST", load_constant },
	{ "LOAD_DEREF", load_from_cell },
	{ "LOAD_FAST", load_fast },
	{ "LOAD_FAST_BORROW", load_fast },
	{ "LOAD_FAST_BORROW_LOAD_FAST_BORROW", move_two, "LL" },
	{ "LOAD_FAST_CHECK", load_fast },
	{ "LOAD_FAST_LOAD_FAST", move_two, "LL" },
	{ "LOAD_GLOBAL", load_global },
	{ "LOAD_SMALL_INT", load_small_int },
	{ "MAKE_CELL", ignore },
	{ "NOP", ignore },
	{ "NOT_TAKEN", ignore },
	{ "POP_EXCEPT", pop },
	{ "POP_TOP", pop },
	{ "PRECALL", ignore },
	{ "PUSH_EXC_INFO", push_exception_info },
	{ "PUSH_NULL", push_null },
	{ "RESUME", ignore },
	{ "STORE_DEREF", store_in_cell },
	{ "STORE_FAST", store_fast },
	{ "STORE_FAST_LOAD_FAST", move_two, "SL" },
	{ "STORE_FAST_STORE_FAST", move_two, "SS" },
	{ "STORE_GLOBAL", store_global },
	{ "SWAP", swap },
	{ NULL },
};

void evaluate__instruction(struct operands *operands, const struct instruction *instruction)
{
	static const struct evaluator *const tables[] = { variable_evaluators,
							  expression_evaluators, call_evaluators };
	struct step step = { operands, operands->frame, instruction, instruction->argument,
			     .minor = operands->inspector->py->layout->probe.minor };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct evaluator *evaluator = tables[i]; evaluator->name; evaluator++) {
			if (!instruction__is(instruction, evaluator->name))
				continue;
			step.text = evaluator->text;
			evaluator->evaluate(&step);
			return;
		}
	}
	step__refuse(&step);
}
