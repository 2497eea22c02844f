#include "runtimes/executorch/executorch.h"

#include <string.h>

#include "base/text.h"
#include "native/search.h"
#include "runtimes/executorch/tensors.h"

#define METHOD_PREFIX "_ZN10executorch7runtime6Method"
#define PLANS_MAX 64
#define FRAMES_BYTES_MIN 64 /* of execute and execute_instruction together */

/* BackendInterface::execute, after two destructors, is_available and init. */
#define EXECUTE_IN_VTABLE (4 * sizeof(uint64_t))

static void add_program(const char *path, uint64_t bytes, void *stats)
{
	stats__add_program(stats, path, bytes);
}

void executorch__find_programs(const struct executorch *executorch, struct stats *stats)
{
	process__for_each_file(executorch->process, ".pte", add_program, stats);
}

void executorch__free(struct executorch *executorch)
{
	map__clear(&executorch->plans, NULL);
}

/* --- Events --- */

/* Each method is a pipeline. */
static struct span span_of_method(const struct native_hit *hit, struct label *label)
{
	const struct executorch_event *event = (const struct executorch_event *)hit->event;
	struct stats *stats = &hit->calls->collector->stats;
	struct executorch *executorch = hit->site->context;
	struct span span = { label, .key = hit->key };
	char name[sizeof(event->what.method)];

	snprintf(name, sizeof(name), "%.*s", (int)sizeof(name) - 1, event->what.method);
	span.pipeline = stats__label(stats, LABEL_PIPELINE, name[0] ? name : "?");
	if (span.pipeline && !span.pipeline->net_of_probes) {
		span.pipeline->net_of_probes = true;
		span.pipeline->position = map__count(&stats->labels);
	}
	if (map__count(&executorch->plans) < PLANS_MAX &&
	    !map__get_id(&executorch->plans, event->plan) &&
	    map__put_id(&executorch->plans, event->plan, executorch))
		executorch__find_programs(executorch, stats);
	return span;
}

static void begin_method(const struct native_hit *hit)
{
	const struct executorch *executorch = hit->site->context;
	struct span span = span_of_method(hit, hit->site->label);

	/* All of its time would pass for tax. */
	if (!executorch->sees_operators)
		span.pipeline = NULL;
	native_hit__open(hit, &span);
}

static void end_method(const struct native_hit *hit)
{
	struct span *span = thread__innermost_native(hit->thread);

	if (span && span->request && span->underway && span->key <= hit->key)
		span->key = hit->key;
	native_hit__close(hit);
}

static struct label *label_of_operator(const struct native_hit *hit)
{
	const struct instruction_name *what = &((const struct executorch_event *)hit->event)->what;
	const struct executorch *executorch = hit->site->context;
	char name[STATS_NAME_MAX] = "";
	struct label *label;

	if (executorch->by_instruction)
		instruction__add_position(what, name, sizeof(name));
	text__append(name, sizeof(name), "%s%s", name[0] ? " " : "",
		     what->is_delegate ? "delegate/" : "");
	instruction__add_name(what, name, sizeof(name));
	label = stats__label(&hit->calls->collector->stats, LABEL_COMPONENT, name);
	if (label && executorch->by_instruction)
		label->position = what->position + 1ULL;
	if (executorch->whole->coverage == COVERAGE_LATE)
		label__mark(label, COVERAGE_LATE);
	return label;
}

/* An execution that was under way shows itself by an operator. Its key is known only at its end. */
static void adopt_method(const struct native_hit *hit)
{
	const struct executorch *executorch = hit->site->context;
	struct span span;

	array__for_each(open, &hit->thread->stack) {
		if (open->request && open->pipeline->net_of_probes)
			return;
	}
	span = span_of_method(hit, executorch->whole);
	span.key += FRAMES_BYTES_MIN;
	span.underway = true;
	native_hit__open(hit, &span);
}

/* The call was only guessed to be of this kind. The program tells. */
static void begin_operator(const struct native_hit *hit, bool is_delegate)
{
	if (((const struct executorch_event *)hit->event)->what.is_delegate != is_delegate)
		return;
	adopt_method(hit);
	native_hit__open(hit, &(struct span){ label_of_operator(hit), .key = hit->key });
}

static void begin_kernel(const struct native_hit *hit)
{
	begin_operator(hit, false);
}

static void begin_delegate(const struct native_hit *hit)
{
	begin_operator(hit, true);
}

/* --- Probes --- */

static struct native_site hook(struct search *search, native_hook_fn *function,
			       enum reading reading, struct label *label)
{
	return (struct native_site){ NATIVE_HOOK, label, .hook = function,
				     .context = &search->native->executorch, .reading = reading };
}

static struct label *label_of_method(struct search *search, const char *name)
{
	return stats__label(&search->native->calls.collector->stats, LABEL_METHOD, name);
}

static void plan_method(struct search *search, const struct symbol *symbol, struct label *label)
{
	const bool is_execute = label == search->native->executorch.whole;
	const bool dumps = search->native->executorch.dump_limit && is_execute;
	const struct native_site entry = hook(search, begin_method, READ_METHOD, label);
	const struct native_site exit =
		hook(search, end_method, dumps ? READ_METHOD_END : READ_NOTHING, NULL);
	const char *obstacle = native_plan__add_hooks(&search->plan, symbol, entry, &exit);

	/* Few programs step, so that gets a row only when it is used. */
	if ((is_execute || obstacle) && search__record(search, label, label->name, obstacle)) {
		search->native->has[RUNTIME_EXECUTORCH] = true;
		search->native->functions++;
	}
}

/* A kernel is an item of an array, and a delegate gets a span as its fourth and fifth words. */
static native_hook_fn *guess_callee(const struct indirect_call *call)
{
	if (call->from_array)
		return begin_kernel;
	if (call->table_offset == EXECUTE_IN_VTABLE && call->arguments & 1U << 5)
		return begin_delegate;
	return NULL;
}

static const char *plan_calls(struct search *search, const struct indirect_calls *calls)
{
	const struct executorch *executorch = &search->native->executorch;
	const struct native_site exit =
		hook(search, native_hit__close,
		     executorch->dump_limit ? READ_OPERATOR_END : READ_NOTHING, NULL);
	const char *obstacle = NULL;
	bool has_kernels = false, has_delegates = false;

	array__for_each(call, calls) {
		has_kernels |= guess_callee(call) == begin_kernel;
		has_delegates |= guess_callee(call) == begin_delegate;
	}
	if (!has_kernels || !has_delegates)
		return "its calls of kernels and delegates were not found; build ExecuTorch with optimisation";
	array__for_each(call, calls) {
		native_hook_fn *begin = guess_callee(call);

		if (executorch->dump_limit)
			indirect_call__approach_directly(call);
		if (begin && !obstacle)
			obstacle = native_plan__add_call(
				&search->plan, call,
				hook(search, begin, READ_OPERATOR, executorch->whole), exit);
	}
	return obstacle;
}

static void plan_operators(struct search *search, const struct symbol *symbol)
{
	struct indirect_calls calls = { 0 };
	const char *obstacle = indirect_calls__find(&calls, native_plan__decoder(&search->plan),
						    symbol->address, symbol->size);

	obstacle = obstacle ?: plan_calls(search, &calls);
	obstacle =
		obstacle
			?: native_plan__add_hooks(&search->plan, symbol,
						  hook(search, NULL, READ_INSTRUCTION, NULL), NULL);
	search->native->executorch.sees_operators |=
		search__record(search, NULL, "Method::execute_instruction", obstacle);
	array__free(&calls);
}

void executorch__visit(struct search *search, const struct symbol *symbol)
{
	struct executorch *executorch = &search->native->executorch;
	const char *function = symbol->name + strlen(METHOD_PREFIX);
	struct label *step;

	if (!text__begins(symbol->name, METHOD_PREFIX))
		return;
	executorch->whole = label_of_method(search, "Method::execute");
	step = label_of_method(search, "Method::step");
	if (!executorch->whole || !step)
		return;
	if (!strcmp(function, "7executeEv") && search__take(search, symbol, FOR_RUNTIME))
		plan_method(search, symbol, executorch->whole);
	else if (!strcmp(function, "4stepEv") && search__take(search, symbol, FOR_RUNTIME))
		plan_method(search, symbol, step);
	else if (!strcmp(function, "19execute_instructionEv") &&
		 search__take(search, symbol, FOR_RUNTIME))
		plan_operators(search, symbol);
}
