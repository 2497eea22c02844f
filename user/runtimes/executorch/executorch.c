#include "runtimes/executorch/executorch.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/executorch/tensors.h"
#include "runtimes/executorch/xnnpack.h"

#define METHOD_PREFIX "_ZN10executorch7runtime6Method"
#define PLANS_MAX 64
#define PROGRAMS_MAX 64
#define FRAMES_BYTES_MIN 64 /* of execute and execute_instruction together */

/* BackendInterface::execute, after two destructors, is_available and init. */
#define EXECUTE_IN_VTABLE (4 * sizeof(uint64_t))

struct executorch {
	struct runtime runtime;
	struct observer observer;
	bool by_instruction;
	uint64_t dump_limit;
	bool sees_operators;
	bool has_scanned;
	struct label *whole; /* Method::execute */
	struct map plans;    /* a set of the methods that have run, by address */
	struct map programs; /* of program_file, by path */
	struct xnnpack xnnpack;

	/* Of the file that is being searched. */
	struct symbol execute_instruction;
	bool sees_loads;
};

/* --- The .pte files that the process has open or mapped --- */

struct program_file {
	uint64_t bytes;
	char path[];
};

static void add_program(const char *path, uint64_t bytes, void *programs)
{
	const size_t size = strlen(path) + 1;
	struct program_file *program = map__get(programs, path, size);

	if (!program && map__count(programs) < PROGRAMS_MAX)
		program = map__add(programs, path, size, sizeof(*program) + size);
	if (!program)
		return;
	program->bytes = bytes;
	memcpy(program->path, path, size);
}

static void find_programs(struct executorch *executorch)
{
	process__for_each_file(executorch->runtime.process, ".pte", add_program,
			       &executorch->programs);
}

/* Later programs are looked for when a new method runs. */
static void end_scan(void *self, const struct environment *environment, bool awaits_exec)
{
	struct executorch *executorch = self;

	if (!executorch->has_scanned && executorch->runtime.found && !awaits_exec)
		find_programs(executorch);
	executorch->has_scanned = true;
}

static void copy_programs(void *programs, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;

	map__for_each(const struct program_file, program, (const struct map *)programs) {
		struct snapshot_program *copy = snapshot__add(snapshot, &snapshot->programs);

		if (copy)
			*copy = (struct snapshot_program){ snapshot__keep(snapshot, program->path),
							   program->bytes };
	}
}

/* --- Events --- */

/* Each method is a pipeline. */
static struct span span_of_method(const struct native_hit *hit, struct label *label)
{
	const struct executorch_event *event = (const struct executorch_event *)hit->event;
	struct stats *stats = &hit->collector->stats;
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
		find_programs(executorch);
	return span;
}

static void begin_method(const struct native_hit *hit)
{
	const struct executorch *executorch = hit->site->context;
	struct span span = span_of_method(hit, hit->site->label);

	/* Without operators, all of a pipeline's time would pass for tax. */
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
	label = stats__label(&hit->collector->stats, LABEL_COMPONENT, name);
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
	const struct executorch *executorch = hit->site->context;
	struct label *label;

	if (((const struct executorch_event *)hit->event)->what.is_delegate != is_delegate)
		return;
	adopt_method(hit);
	label = label_of_operator(hit);
	if (is_delegate && label && !executorch->xnnpack.files && strstr(label->name, "Xnnpack"))
		stats__note(
			&hit->collector->stats,
			"the kernels in XNNPACK's delegates have no rows; that needs an optimised build with the symbols xnn_invoke_runtime and xnn_get_runtime_profiling_info");
	native_hit__open(hit, &(struct span){ label, .key = hit->key });
}

static void begin_kernel(const struct native_hit *hit)
{
	begin_operator(hit, false);
}

static void begin_delegate(const struct native_hit *hit)
{
	begin_operator(hit, true);
}

static void end_operator(const struct native_hit *hit)
{
	const struct span *span = thread__innermost_native(hit->thread);

	if (span && span->key < hit->key) /* it has failed */
		xnnpack__end_kernel(hit);
	native_hit__close(hit);
}

/* --- Probes --- */

static struct native_site hook(struct executorch *executorch, native_hook_fn *function,
			       enum reading reading, struct label *label)
{
	return (struct native_site){ NATIVE_HOOK,	    label,
				     .hook = function,	    .runtime = &executorch->runtime,
				     .context = executorch, .reading = reading };
}

static void plan_method(struct executorch *executorch, struct search *search,
			const struct symbol *symbol, struct label *label)
{
	const bool is_execute = label == executorch->whole;
	const bool dumps = executorch->dump_limit && is_execute;
	const struct native_site entry = hook(executorch, begin_method, READ_METHOD, label);
	const struct native_site exit =
		hook(executorch, end_method, dumps ? READ_METHOD_END : READ_NOTHING, NULL);
	const char *obstacle = native_plan__add_hooks(search__plan(search), symbol, entry, &exit);

	/* Few programs step, so Method::step gets a row only when it is used. */
	if ((is_execute || obstacle) && search__record(search, label, label->name, obstacle)) {
		executorch->runtime.found = true;
		search__count_function(search);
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

static const char *plan_calls(struct executorch *executorch, struct native_plan *plan,
			      const struct indirect_calls *calls)
{
	const struct native_site exit =
		hook(executorch, end_operator,
		     executorch->dump_limit ? READ_OPERATOR_END : READ_NOTHING, NULL);
	const enum reading reading = executorch->sees_loads ? READ_KEPT_OPERATOR : READ_OPERATOR;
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
				plan, call, hook(executorch, begin, reading, executorch->whole),
				exit);
	}
	return obstacle;
}

/* Of the arguments only the Method is needed, which may let the probe move to a cheaper place. */
static const char *plan_instruction(struct executorch *executorch, struct native_plan *plan,
				    const struct symbol *symbol)
{
	const struct native_site entry = hook(executorch, NULL, READ_INSTRUCTION, NULL);
	struct site place;

	if (place__with_register(plan->decoder, symbol->address, ARCH_FIRST_ARGUMENT, &place) &&
	    place.reg == ARCH_FIRST_ARGUMENT && native_plan__add_site(plan, &place, entry, true))
		return NULL;
	return native_plan__add_hooks(plan, symbol, entry, NULL);
}

static void plan_operators(struct executorch *executorch, struct search *search,
			   const struct symbol *symbol)
{
	struct native_plan *plan = search__plan(search);
	struct indirect_calls calls = { 0 };
	const char *obstacle = indirect_calls__find(&calls, native_plan__decoder(plan),
						    symbol->address, symbol->size);

	if (!obstacle)
		obstacle = plan_calls(executorch, plan, &calls);
	if (!obstacle)
		obstacle = plan_instruction(executorch, plan, symbol);
	if (search__record(search, NULL, "Method::execute_instruction", obstacle)) {
		executorch->sees_operators = true;
		executorch->runtime.later_rows = "each operator and delegate of ExecuTorch";
	}
	array__free(&calls);
}

static bool visit(void *self, struct search *search, const struct symbol *symbol)
{
	struct executorch *executorch = self;
	struct stats *stats = &executorch->runtime.collector->stats;
	const char *function;
	struct label *step;

	xnnpack__visit(&executorch->xnnpack, symbol);
	if (!text__begins(symbol->name, METHOD_PREFIX))
		return false;
	function = symbol->name + strlen(METHOD_PREFIX);
	executorch->whole = stats__label(stats, LABEL_METHOD, "Method::execute");
	step = stats__label(stats, LABEL_METHOD, "Method::step");
	if (!executorch->whole || !step)
		return false;
	if (!strcmp(function, "7executeEv") && search__claim(search, symbol, self))
		plan_method(executorch, search, symbol, executorch->whole);
	else if (!strcmp(function, "4stepEv") && search__claim(search, symbol, self))
		plan_method(executorch, search, symbol, step);
	else if (!strcmp(function, "19execute_instructionEv"))
		executorch->execute_instruction = *symbol;
	else if (text__begins(function, "4initE") && !strchr(function, '.') &&
		 search__claim(search, symbol, self))
		executorch->sees_loads |=
			!native_plan__add_hooks(search__plan(search), symbol,
						hook(executorch, NULL, READ_LOAD, NULL), NULL);
	return false;
}

static void end_search(void *self, struct search *search)
{
	struct executorch *executorch = self;

	if (executorch->execute_instruction.address)
		plan_operators(executorch, search, &executorch->execute_instruction);
	executorch->execute_instruction = (struct symbol){ 0 };
	executorch->sees_loads = false;
	xnnpack__end_search(&executorch->xnnpack, search);
}

static void arm_dump(void *self, struct tracer *tracer)
{
	const struct executorch *executorch = self;

	if (executorch->dump_limit && executorch->sees_operators)
		tensors__arm(tracer__dump(tracer), executorch->dump_limit);
}

static int init(void *self, const struct native_config *config, struct execprof_error *error)
{
	static const struct observer_ops ops = { .end_snapshot = copy_programs };
	struct executorch *executorch = self;

	executorch->observer = (struct observer){ &ops, &executorch->programs };
	executorch->xnnpack.runtime = &executorch->runtime;
	collector__observe(config->collector, &executorch->observer);
	return 0;
}

void executorch__configure(struct native *native, bool by_instruction, uint64_t dump_limit)
{
	struct executorch *executorch = native__runtime(native, &executorch_runtime);

	if (executorch) {
		executorch->by_instruction = executorch->xnnpack.by_instruction = by_instruction;
		executorch->dump_limit = dump_limit;
	}
}

static void free_executorch(void *self)
{
	struct executorch *executorch = self;

	xnnpack__free(&executorch->xnnpack);
	map__clear(&executorch->plans, NULL);
	map__clear(&executorch->programs, free);
}

const struct runtime_ops executorch_runtime = {
	.name = "executorch",
	.title = "ExecuTorch",
	.size = sizeof(struct executorch),
	.program = TRACER_EXECUTORCH,
	.init = init,
	.free = free_executorch,
	.visit = visit,
	.end_search = end_search,
	.end_scan = end_scan,
	.after_attach = arm_dump,
};
