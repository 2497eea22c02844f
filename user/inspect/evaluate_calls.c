/* The instructions that call a function, or make one. Each version of Python has changed them. */
#include "inspect/evaluate.h"

/* Beneath the arguments lie a callable and a NULL, in either order, or a method and its `self`. */
static struct values pop_callable(const struct step *step)
{
	struct values pair = frame__pop_many(step->frame, 2);

	if (pair.items[0]->kind == VALUE_NULL)
		return (struct values){ pair.items + 1, 1 };
	pair.count -= pair.items[1]->kind == VALUE_NULL;
	return pair;
}

/* The names of the last arguments. Up to 3.12 they are in a KW_NAMES, before any PRECALL. */
static struct values find_keywords(const struct step *step)
{
	const struct instruction *earlier = step->instruction;
	const struct value *names = NULL;

	if (instruction__is(step->instruction, "CALL_KW"))
		names = frame__pop(step->frame);
	while (!names && earlier > step->operands->instructions->items) {
		if (instruction__is(--earlier, "KW_NAMES"))
			names = operands__constant(step->operands, earlier->argument);
		else if (!instruction__is(earlier, "PRECALL"))
			break;
	}
	if (names && (names->kind != VALUE_TUPLE || names->parts.count > step->argument))
		step__refuse(step);
	return names ? names->parts : NO_VALUES;
}

static void call(const struct step *step)
{
	struct frame *frame = step->frame;
	const struct values keywords = find_keywords(step);
	const struct values arguments = frame__pop_many(frame, step->argument);
	struct values all = frame__concatenate(frame, pop_callable(step), arguments, NO_VALUES);
	const size_t positional = all.count - 1 - keywords.count;
	const char *text = frame__repeat(frame, PRIMARY "(", ANY, positional, "");

	for (size_t i = 0; i < keywords.count; i++) {
		if (!keywords.items[i]->name)
			step__refuse(step);
		text = FORMAT(step, "%s%s%s=" ANY, text, positional + i ? ", " : "",
			      keywords.items[i]->name);
	}
	if (all.items[0]->takes_name && positional >= 2)
		all.items[2] = frame__as_name(frame, all.items[2]);
	frame__push(frame, step__operate(step, FORMAT(step, "%s)", text), all));
}

static void call_with_stars(const struct step *step)
{
	struct frame *frame = step->frame;
	struct values keywords = frame__pop_many(frame, step->minor >= 14 || step->argument & 1);
	struct value *sequence = frame__pop(frame);
	const struct values callable = pop_callable(step);
	const char *text = PRIMARY "(*" PRIMARY, *rest = ")";
	struct values arguments;

	if (callable.count != 1)
		step__refuse(step);
	if (frame__items(frame, sequence, &arguments))
		text = frame__repeat(frame, PRIMARY "(", ANY, arguments.count, "");
	else
		arguments = (struct values){ &sequence, 1 };
	if (keywords.count && keywords.items[0]->kind == VALUE_NULL)
		keywords.count = 0;
	if (keywords.count)
		rest = arguments.count ? ", **" PRIMARY ")" : "**" PRIMARY ")";
	frame__push(frame, step__operate(step, FORMAT(step, "%s%s", text, rest),
					 frame__concatenate(frame, callable, arguments, keywords)));
}

/*
 * Dynamo makes a function only to give a resume function its closure. From 3.13 that takes a second
 * instruction, and the first then leaves the code object as it is.
 */
static void make_function(const struct step *step)
{
	const struct instructions *all = step->operands->instructions;
	const struct instruction *next = step->instruction + 1;
	const bool is_second = instruction__is(step->instruction, "SET_FUNCTION_ATTRIBUTE");
	const size_t closure_flag = 8;

	if (!is_second && next < all->items + all->count &&
	    instruction__is(next, "SET_FUNCTION_ATTRIBUTE"))
		return;
	if (step->argument != closure_flag ||
	    (is_second && (step->instruction == all->items ||
			   !instruction__is(step->instruction - 1, "MAKE_FUNCTION"))))
		step__refuse(step);
	frame__swap(step->frame, 2);
	step__apply(step, "__import__('types').FunctionType(" ANY ", globals(), closure=" ANY ")",
		    2);
}

const struct evaluator call_evaluators[] = {
	{ "CALL", call },
	{ "CALL_FUNCTION_EX", call_with_stars },
	{ "CALL_KW", call },
	{ "MAKE_FUNCTION", make_function },
	{ "SET_FUNCTION_ATTRIBUTE", make_function },
	{ NULL },
};
