#include "pytrace/py_calls.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "cpython/functions.h"
#include "cpython/lines.h"
#include "pipeline/steps.h"
#include "pytrace/py_arguments.h"
#include "pytrace/py_instances.h"
#include "runtimes/torch/module.h"

/* From a request's first frame to its callees', if they lie in one chunk of the data stack. */
#define DEPTH_MAX 8192

void py_calls__init(struct py_calls *calls, struct collector *collector,
		    const struct py_runtime *py, struct patterns *patterns, struct stages *stages,
		    struct compiler *compiler)
{
	const struct presets *presets = stages ? stages->pipelines.classes.presets : NULL;

	*calls = (struct py_calls){
		.collector = collector,
		.compiler = compiler,
		.stages = stages,
		.call_rule = presets ? presets__rule(presets, MODULE_CALL) : NULL,
		.codes = { &collector->stats, py, patterns, presets, &calls->needs,
			   &calls->functions.stand_ins.codes, &calls->arguments },
		.needs = { py },
		.arguments = { py },
		.functions = { stages, &calls->needs, &calls->modules.tree, &calls->arguments },
		.modules = { collector, &calls->needs, { py, &collector->stats } },
	};
	if (stages)
		replies__init(&calls->replies, stages, &calls->needs, &calls->arguments);
}

void py_calls__clear(struct py_calls *calls)
{
	py_codes__clear(&calls->codes);
	py_needs__clear(&calls->needs);
	replies__clear(&calls->replies);
	arguments__clear(&calls->arguments);
	stage_functions__clear(&calls->functions);
	module_tree__clear(&calls->modules.tree);
}

static void take_in_pipelines(struct py_calls *calls)
{
	stage_functions__update(&calls->functions);
	if (calls->functions.stand_ins.has_new_code && calls->tracer)
		tracer__py(calls->tracer)->epoch++;
	calls->functions.stand_ins.has_new_code = false;
}

void py_calls__refresh(struct py_calls *calls)
{
	if (!calls->stages)
		return;
	pipelines__refresh(&calls->stages->pipelines, clock__now());
	take_in_pipelines(calls);
}

void py_calls__read_stale(struct py_calls *calls)
{
	pipelines__read_stale(&calls->stages->pipelines);
	take_in_pipelines(calls);
}

void py_calls__reread(struct py_calls *calls, const struct thread *thread)
{
	const struct span *request = thread__request(thread);

	if (!request)
		return;
	pipelines__reread(&calls->stages->pipelines, request->py.subject);
	take_in_pipelines(calls);
}

static struct span span_of(const struct py_entry *entry, struct label *label, bool awaits)
{
	return (struct span){
		.label = label,
		.pipeline = label ? label->whole_of : NULL,
		.key = entry->frame,
		.begin_ns = entry->begin_ns,
		.underway = entry->underway,
		.awaits = awaits,
		.py.code = entry->function.code,
		.py.awaits_entry = entry->found && !entry->underway,
	};
}

void py_calls__classify(struct py_calls *calls, const struct thread *thread,
			const struct py_code_use *use, struct py_call *seen)
{
	const struct span *request = thread__request(thread);
	const struct py_entry *entry = &seen->entry;
	struct stage_call *call = &seen->call;

	*call = (struct stage_call){ use->rule, entry->self, use->resumable };
	if (use->wrapper && !call->rule)
		call->rule = presets__rule(calls->codes.presets, entry->alias);
	stand_ins__identify(&calls->functions.stand_ins, calls->stages, thread, &entry->function,
			    call);
	seen->direct = request && request->py.callees_place == entry->place;
	seen->stage = span_of(entry, NULL, use->awaits);
	seen->stage.py.rule = replies__rule_of(&calls->replies, entry->function.code);
	if (seen->stage.py.rule) {
		call->rule = seen->stage.py.rule;
		seen->stage.label = stages__label(calls->stages, LABEL_METHOD, call->rule->row);
	}
	seen->on_pipeline = call->rule && !seen->stage.label &&
			    stages__name(calls->stages, thread, call, &seen->stage);
}

static struct label *callee_label(const struct py_calls *calls, const struct thread *thread,
				  const struct py_code_use *use, const struct py_call *seen)
{
	const struct py_runtime *py = calls->codes.py;
	const char *name =
		use->wrapper && seen->entry.alias[0] ? seen->entry.alias : use->callee_name;
	char type[PIPELINE_NAME_MAX], call[PIPELINE_NAME_MAX + sizeof(".__call__")];
	const char *dot = name ? strrchr(name, '.') : NULL;
	struct label *label;

	/* A finalizer is no call of the request's, and may run after that has returned. */
	if (!name || text__ends(name, ".__del__"))
		return NULL;
	/* Every torch module is called through one function, whose name says nothing. */
	if (rule__calls_instance(seen->call.rule) &&
	    py_type__name(py, seen->entry.self.type, type, sizeof(type))) {
		snprintf(call, sizeof(call), "%s.__call__", type);
		name = stages__name_callee(calls->stages, thread, &seen->entry.self) ?: call;
	}
	label = stats__label(&calls->collector->stats, LABEL_CALLEE, name);
	if (label)
		label->interpreted = label->is_direct = true;
	if (calls->stages->late)
		label__mark(label, COVERAGE_LATE);
	/* From 3.13, a call of a class that has become frequent puts another frame in between. */
	if (py->layout->probe.minor >= 13 && dot && !strcmp(dot, ".__init__"))
		label__mark(label, COVERAGE_PARTIAL);
	return label;
}

/* The code that a user would call the stage's own: neither a decorator nor Module.__call__. */
static uint64_t stage_code(const struct py_calls *calls, const struct py_call *seen)
{
	const struct py_runtime *py = calls->codes.py;
	const struct rule *rule = seen->call.rule;
	const uint64_t type = seen->stage.py.subject_type ?: seen->call.self.type;
	const char *name = rule ? rule->function : "";
	uint64_t function = seen->entry.function.address, layers[PY_LAYERS_MAX];
	size_t count;

	if (rule__calls_instance(rule))
		name = py_object__lookup(py, type, MODULE_FORWARD) ? MODULE_FORWARD : MODULE_CALL;
	if (rule && rule->kind == RULE_CALL)
		function = py_object__lookup(py, type, name);
	count = py_functions__layers_of(py, function, name, layers);
	return count ? py_function__code(py, layers[count - 1]) : seen->entry.function.code;
}

static void locate(const struct py_calls *calls, struct row *row, uint64_t code)
{
	const struct py_runtime *py = calls->codes.py;
	char file[PY_NAME_MAX];

	row->py.located = true;
	if (py__type_of(py, code) == py->code_type && py_code__file(py, code, file, sizeof(file))) {
		row->file = strdup(file);
		row->line = py__int(py, code, py->layout->probe.code_first_line);
	}
}

static struct row *enter_span(struct py_calls *calls, struct thread *thread,
			      const struct span *span)
{
	struct row *row = collector__enter(calls->collector, thread, span);

	if (row && IS_INSTANCE_KEY(span->key))
		row->py.by_instance = true;
	else if (row && !span->underway)
		row->py.by_frame = true;
	return row;
}

/* `code` is where its row is defined; 0 has that worked out, as for a stage. */
static struct row *open_span(struct py_calls *calls, struct thread *thread, const struct span *span,
			     const struct py_call *seen, uint64_t code)
{
	struct row *row = enter_span(calls, thread, span);

	if (row && !row->py.located)
		locate(calls, row, code ?: stage_code(calls, seen));
	return row;
}

/* The deepest place that a class has shown holds for all of its requests, from their start. */
void py_calls__observe_place(struct py_calls *calls, struct span *request, uint64_t place)
{
	struct request_function *known =
		IS_INSTANCE_KEY(request->key)
			? stage_functions__request(&calls->functions, request->py.subject_type)
			: NULL;
	const uint64_t depth = place - request->py.stack_base;

	if (!request->py.preset || !request->py.preset->has_direct_methods)
		return;
	request->py.callees_place = place;
	if (!known || !request->py.stack_base || depth > DEPTH_MAX)
		return;
	known->depth = known->is_observed ? MAX(known->depth, depth) : depth;
	known->is_observed = true;
	request->py.callees_place = request->py.stack_base + known->depth;
}

void py_calls__open_stage(struct py_calls *calls, struct thread *thread, struct py_call *seen,
			  uint64_t stack_base)
{
	struct span *span = &seen->stage;
	const struct request_function *known;

	take_in_pipelines(calls);
	if (span->pipeline) {
		span->py.subject_type = seen->call.self.type;
		span->py.stack_base = stack_base;
		span->py.caller = seen->entry.underway ? seen->entry.caller : 0;
		known = stage_functions__request(&calls->functions, span->py.subject_type);
		if (known && IS_INSTANCE_KEY(span->key)) {
			span->py.code = known->code;
			span->py.callees_place =
				stack_base && known->has_slot ? stack_base + known->depth : 0;
		}
	}
	open_span(calls, thread, span, seen, 0);
}

struct py_need py_calls__need_of(const struct py_calls *calls, const struct thread *thread,
				 const struct py_call *seen)
{
	const struct span *around = thread__top(thread);
	const struct label *pipeline = seen->stage.pipeline ?: around ? around->pipeline : NULL;
	struct py_need need = { .kind = NEED_STAGE, label__row(seen->stage.label, pipeline) };

	if (!need.row)
		return need;
	if (seen->stage.label->is_direct ||
	    (seen->stage.py.rule && !rule__is_model(seen->stage.py.rule)))
		need.kind = NEED_METHOD;
	/* Reading is slow, and a row is mostly one function. */
	if (need.row->py.seen_code != seen->entry.function.code) {
		need.row->py.seen_code = seen->entry.function.code;
		need.row->py.stage_code = stage_code(calls, seen);
	}
	need.code = need.row->py.stage_code;
	/* Until now, only the pipeline's own calls of it may have been seen. */
	if (!seen->direct && !py_needs__find(&calls->needs, need.code))
		need.since_ns = calls->stages->first_request_ns ?: seen->entry.begin_ns;
	return need;
}

/* A stage that shows itself as a frame may be called in a way that takes a watchpoint. */
static void note_need(struct py_calls *calls, const struct thread *thread,
		      const struct py_call *seen)
{
	const struct rule *rule = seen->call.rule;
	struct py_need need;

	/* Reading the pipeline finds a component's methods, and `execute`. */
	if (seen->entry.underway || rule->kind == RULE_COMPONENT_METHOD ||
	    (rule__is_whole(rule) && rule->is_named))
		return;
	if (rule__calls_instance(rule) && !py_calls__has_seen_all(calls, seen->entry.begin_ns) &&
	    calls->instances_ns)
		return;
	need = py_calls__need_of(calls, thread, seen);
	if (!seen->direct || need.kind == NEED_STAGE) {
		py_needs__add(&calls->needs, need);
	} else if (need.row) {
		stage_functions__note_direct(&calls->functions, need.row);
		calls->latest = need;
	}
}

/* The innermost request, if no module is open inside it. */
static const struct span *direct_request(const struct thread *thread)
{
	const struct span *request = thread__request(thread);
	const struct module_call *caller = modules__top(thread);

	return request && !(caller && caller->depth > request - thread->stack.items) ? request
										     : NULL;
}

bool py_calls__open_module(struct py_calls *calls, struct thread *thread, struct module_node *node,
			   struct module_entry entry, bool by_name)
{
	const struct span *request = entry.has_unseen_caller ? NULL : direct_request(thread);
	const struct label *path = request ? module_tree__label(&calls->modules.tree, node) : NULL;
	const struct span component = {
		path ? stages__module(calls->stages, request, node->address, path->name) : NULL,
		.key = entry.key,
		.begin_ns = entry.begin_ns,
		.underway = entry.underway,
		.py.code = entry.code,
	};
	struct row *row;

	if (component.label) {
		steps__begin(calls->stages, thread, entry.begin_ns, entry.underway);
		row = enter_span(calls, thread, &component);
		if (row && !row->py.located)
			locate(calls, row, node->class->forward);
		if (row && by_name)
			py_needs__add(&calls->needs,
				      (struct py_need){ node->class->forward, NEED_STAGE, row });
	}
	return py_modules__enter(&calls->modules, thread, node, entry, by_name);
}

static void open_module(struct py_calls *calls, struct thread *thread, const struct py_call *seen)
{
	const struct py_entry *entry = &seen->entry;
	struct module_node *node =
		py_modules__find(&calls->modules, thread, &entry->self, entry->begin_ns);
	const struct module_entry call = { .key = entry->frame,
					   .begin_ns = entry->begin_ns,
					   .code = entry->function.code,
					   .underway = entry->underway };

	if (!node || !py_calls__open_module(calls, thread, node, call, true))
		return;
	calls->frame_calls++;
	/* A call of the instance would have been found first, by the frame of its __call__. */
	if (entry->underway ? entry->function.code == node->class->forward
			    : py_calls__has_seen_all(calls, entry->begin_ns))
		py_modules__need(&calls->modules, thread, node, 0);
}

bool py_calls__is_in_instance_stage(const struct thread *thread)
{
	const struct span *top = thread__top(thread);

	return top && IS_INSTANCE_KEY(top->key) && !top->native && !top->request;
}

bool py_calls__open(struct py_calls *calls, struct thread *thread, const struct py_code_use *use,
		    struct py_call *seen)
{
	const struct py_entry *entry = &seen->entry;
	const struct call_argument argument = py_arguments__take(calls, thread, entry->frame);
	struct span own = span_of(entry, use->label, use->awaits), *request;
	bool calls_pipeline;

	if (use->namer && use->label)
		own.label = py_arguments__label(calls, use, entry, &argument);
	py_calls__classify(calls, thread, use, seen);
	/* No watchpoint would see the decorator end, so the request is left to the function inside.
	 */
	if (entry->underway && use->wrapper && seen->stage.pipeline && seen->call.rule->is_named)
		seen->stage.label = NULL;
	calls_pipeline = seen->on_pipeline && seen->call.rule->kind == RULE_CALL;
	calls->frame_calls += own.label || seen->direct || seen->stage.label;
	if (use->compiles) {
		const struct span compile =
			span_of(entry, compiler__label(calls->compiler, entry->self.object), false);

		if (compile.label)
			open_span(calls, thread, &compile, seen, entry->self.object);
	} else if (seen->stage.label) {
		note_need(calls, thread, seen);
		py_calls__open_stage(calls, thread, seen, entry->frame);
	} else if (seen->direct && !calls_pipeline && !own.label &&
		   !py_calls__is_in_instance_stage(thread)) {
		own.label = callee_label(calls, thread, use, seen);
	}
	if (own.label && own.label != seen->stage.label) /* a pattern may name a stage's function */
		open_span(calls, thread, &own, seen, use->label ? entry->function.code : 0);
	py_arguments__apply(thread, &argument.size);
	if (rule__calls_instance(seen->call.rule) && calls->instances_ns && !use->resumable)
		open_module(calls, thread, seen);
	request = thread__request(thread);
	if (request && calls_pipeline && use->rule)
		py_calls__observe_place(calls, request, entry->callees_place);
	return seen->on_pipeline && !use->wrapper &&
	       (seen->call.rule->kind == RULE_RECONFIGURE || rule__is_whole(seen->call.rule));
}

void py_calls__expect_callees(struct py_calls *calls, const struct thread *thread)
{
	array__for_each(span, &thread->stack) {
		if (span->request)
			tracer__expect_callees(calls->tracer, span->py.callees_place);
	}
}
