#include "pipeline/stage_functions.h"

#include <string.h>

#include "cpython/functions.h"
#include "pipeline/layers.h"
#include "runtimes/torch/module.h"

#define REQUESTS_MAX 4096

/* One stage of the pipeline that is being read. */
struct stage {
	struct stage_functions *functions;
	const struct py_runtime *py;
	const struct pipeline *pipeline;
	const struct rule *rule;
	struct receiver owner;
	struct row *row;
};

/* A new wrapper leaves what it wraps watched, so only a new class can have been missed. */
static void add_need(const struct stage *stage, uint64_t code, enum py_need_kind kind)
{
	struct py_needs *needs = stage->functions->needs;
	struct py_need need = { code,
				kind,
				stage->row,
				stage->pipeline->used_ns,
				stage->pipeline->address,
				stage->owner.type };

	array__for_each(known, &needs->list) {
		if (known->row == need.row && known->owner_type == need.owner_type &&
		    known->code != code)
			need.since_ns = 0;
	}
	py_needs__add(needs, need);
}

/* `own` and `inherited` are what the owner and its class have by the rule's name, or 0. */
static void take_method(const struct stage *stage, uint64_t own, uint64_t inherited)
{
	const struct py_runtime *py = stage->py;
	const struct layers of_class = layers__of(py, inherited, stage->rule);
	const struct layers of_own = layers__of(py, own, stage->rule);

	arguments__want(stage->functions->arguments, layers__code_to_watch(py, &of_class),
			stage->rule->size);
	stand_ins__add(&stage->functions->stand_ins,
		       &(struct stage_method){ py, stage->rule, stage->row, stage->owner, inherited,
					       false },
		       &of_class);
	if (own)
		stand_ins__add(&stage->functions->stand_ins,
			       &(struct stage_method){ py, stage->rule, stage->row, stage->owner,
						       own, true },
			       &of_own);
	if (stage->rule->kind == RULE_COMPONENT_METHOD) {
		add_need(stage, layers__code_to_watch(py, &of_class), NEED_STAGE);
		if (layers__innermost_code(py, &of_own) != layers__innermost_code(py, &of_class))
			add_need(stage, py_function__code(py, of_own.count ? of_own.items[0] : 0),
				 NEED_STAGE);
	} else if (stage->rule->is_indirect &&
		   !map__get_id(&stage->functions->direct_rows, (uintptr_t)stage->row)) {
		add_need(stage, layers__innermost_code(py, &of_class),
			 stage->pipeline->used_ns ? NEED_EXPECTED : NEED_SPARE);
	}
}

/* A model that generates may be a mere text encoder to another pipeline, which needs the registers.
 */
static bool is_component(const struct stage *stage)
{
	const struct part *part =
		pipelines__find_part(&stage->functions->stages->pipelines, 0, &stage->owner);

	return part && part->component && part->preset != stage->pipeline->preset;
}

static struct layers take_whole(const struct stage *stage, const struct rule *rule)
{
	const struct py_runtime *py = stage->py;
	const uint64_t method = py_object__lookup(py, stage->owner.type, rule->function);
	const struct layers layers = layers__of(py, method, rule);
	const uint64_t code = layers__innermost_code(py, &layers);

	arguments__want(stage->functions->arguments, code, rule->size);
	if (rule->is_named || py_code__flags(py, code) & PY_CO_RESUMABLE)
		add_need(stage, code, is_component(stage) ? NEED_SPARE : NEED_STAGE);
	return layers;
}

/* Returns the globals of its code, or 0. */
static uint64_t take_request(const struct stage *stage)
{
	const struct py_runtime *py = stage->py;
	const struct preset *preset = stage->rule->preset;
	struct map *requests = &stage->functions->requests;
	const struct receiver *self = &stage->owner;
	const struct layers layers = take_whole(stage, stage->rule);
	const uint64_t code = layers__innermost_code(py, &layers);
	struct request_function *request = map__get_id(requests, self->type);

	if (!request && map__count(requests) < REQUESTS_MAX)
		request = map__add_id(requests, self->type, sizeof(*request));
	if (request && (request->code != code || request->type_version != self->type_version)) {
		*request = (struct request_function){ stage->row, code,
						      .type_version = self->type_version,
						      .has_slot = preset->has_direct_methods };
		for (size_t i = 0; i < layers.count; i++)
			request->depth +=
				py_code__frame_size(py, py_function__code(py, layers.items[i]));
	}
	array__for_each(rule, &preset->rules) {
		if (rule != stage->rule && rule__is_whole(rule) &&
		    !strcmp(rule->row, stage->rule->row))
			take_whole(stage, rule);
	}
	return layers.count ? py__field(py, layers.items[layers.count - 1],
					py->layout->probe.function_globals)
			    : 0;
}

/* `pipeline` is the need's. */
static void add_spare(struct stage_functions *functions, uint64_t type, const struct rule *rule,
		      uint64_t pipeline)
{
	const struct py_runtime *py = functions->needs->py;
	struct layers layers;

	if (!rule->is_named)
		return;
	layers = layers__of(py, py_object__lookup(py, type, rule->function), rule);
	arguments__want(functions->arguments, layers__innermost_code(py, &layers), rule->size);
	py_needs__add(functions->needs, (struct py_need){ layers__innermost_code(py, &layers),
							  NEED_SPARE, .pipeline = pipeline });
}

static void expect_class_method(uint64_t type, const struct rule *rule, void *functions)
{
	add_spare(functions, type, rule, 0);
}

/* BPF must know where the size is before the first request, which may soon follow the import. */
static void expect_size(struct stage_functions *functions, const struct rule *whole,
			uint64_t module)
{
	const struct py_runtime *py = functions->needs->py;

	for (const char *const *base = whole->preset->base_classes; *base; base++) {
		const uint64_t type = py_object__get(py, module, preset__class_name(*base));
		const struct layers layers =
			layers__of(py, py_object__lookup(py, type, whole->function), whole);

		arguments__want(functions->arguments, layers__innermost_code(py, &layers),
				whole->size);
	}
}

/*
 * A mere import must take no register from a pipeline. So models' needs pass for those of a
 * pipeline that has gone, and last until one is read. From then on, only classes that have
 * instances count.
 */
void stage_functions__take_import(struct stage_functions *functions, const struct preset *preset,
				  uint64_t module)
{
	const struct py_runtime *py = functions->needs->py;

	array__for_each(rule, &preset->rules) {
		if (rule__is_whole(rule) && rule->is_named && rule->size)
			expect_size(functions, rule, module);
		if (rule__is_model(rule) && !map__count(&functions->requests))
			add_spare(functions,
				  py_object__get(py, module, preset__class_name(rule->attribute)),
				  rule, module);
	}
}

/*
 * After `model.forward = torch.compile(model.forward)`, the class's function is traced into a
 * graph, and has no frame. So are the inner modules, which makes __call__ cheap to watch instead.
 */
static void expect_compiled_forward(const struct stage *stage)
{
	const struct py_runtime *py = stage->py;
	const uint64_t own = py_object__get(py, stage->owner.object, MODULE_FORWARD);
	const uint64_t call = py_object__lookup(py, stage->owner.type, MODULE_CALL);

	if (py_object__get(py, own, "_torchdynamo_orig_callable"))
		py_needs__add(stage->functions->needs,
			      (struct py_need){ py_function__code(py, call), NEED_METHOD });
}

/* What such a pipeline is likely to call by name: its own `forward`, and a tokenizer's methods. */
static void expect_methods(const struct stage *stage)
{
	struct stage_functions *functions = stage->functions;
	const struct module_class *class = module_tree__class(functions->modules, &stage->owner);

	if (is_component(stage))
		return;
	if (class && stage->pipeline->preset->modules_are_components) {
		py_needs__add(functions->needs, (struct py_need){ class->forward, NEED_SPARE });
		expect_compiled_forward(stage);
	}
	classes__for_each_match(&functions->stages->pipelines.classes, stage->pipeline->preset,
				expect_class_method, functions);
}

/* The component may have been taken for a pipeline in its own right. */
static void take_component(struct stage_functions *functions, const struct part *part)
{
	module_tree__name(functions->modules, part->object, part->name);
	array__for_each(need, &functions->needs->list) {
		const struct pipeline *own =
			need->pipeline == part->object && need->row
				? pipelines__get(&functions->stages->pipelines, part->object)
				: NULL;

		if (!own || own->used_ns || own->preset == part->preset)
			continue;
		need->kind = NEED_SPARE;
		((struct label *)need->row->pipeline)->is_part = true;
	}
}

static bool is_replaced(const struct pipeline *pipeline, const struct rule *rule)
{
	array__for_each(part, &pipeline->parts) {
		if (part->method && part->method != rule &&
		    !strcmp(part->method->row, rule->function))
			return true;
	}
	return false;
}

/* The function may be a method, or one of the request's `globals`. */
static void take_own_stage(struct stage stage, uint64_t globals)
{
	const struct pipeline *pipeline = stage.pipeline;
	const char *name = stage.rule->function;
	uint64_t own = 0, inherited;

	array__for_each(part, &pipeline->parts) {
		if (part->method == stage.rule)
			own = part->object;
	}
	inherited = py_object__lookup(stage.py, pipeline->type, name)
			    ?: py_dict__get(stage.py, globals, name);
	if ((own || inherited) && !is_replaced(pipeline, stage.rule) &&
	    (stage.row = stages__row(stage.functions->stages, pipeline, stage.rule, NULL)))
		take_method(&stage, own, inherited);
}

static void take_part_stage(struct stage stage, const struct part *part)
{
	const struct py_runtime *py = stage.py;
	const char *name = stage.rule->function;
	uint64_t own, inherited;

	if (part->method || part->gone_ns || !stages__applies(stage.rule, part) ||
	    py__is(py, part->object, PY_TYPE_STR))
		return;
	own = py_object__get(py, part->original, name);
	inherited = py_object__lookup(py, part->original_type, name);
	if (!own && !inherited && stage.rule->kind == RULE_ATTRIBUTE_METHOD && stage.rule->row &&
	    !py__has_type(py, part->object, "NoneType"))
		stats__note(stage.functions->stages->stats,
			    "%s has no %s, which the preset %s times as %s", part->name, name,
			    stage.rule->preset->name, stage.rule->row);
	if (!own && !inherited)
		return;
	stage.owner = receiver__read(py, part->original);
	stage.row = stages__row(stage.functions->stages, stage.pipeline, stage.rule, part);
	if (stage.row && stage.rule->kind != RULE_CALL)
		take_method(&stage, own, inherited);
}

/* A pipeline that has gone leaves its needs until the next one is read. */
static bool is_still_needed(struct py_need *need, void *context)
{
	const struct stage *stage = context;
	const struct pipeline *pipeline;

	if (!need->pipeline || need->pipeline == stage->pipeline->address)
		return need->is_current;
	pipeline = pipelines__get(&stage->functions->stages->pipelines, need->pipeline);
	return pipeline && py__is_alive(stage->py, pipeline->address, pipeline->type);
}

static void take_pipeline(struct stage_functions *functions, const struct pipeline *pipeline)
{
	const struct py_runtime *py = functions->needs->py;
	const struct preset *preset = pipeline->preset;
	struct stage stage = { functions, py, pipeline, pipeline->request,
			       receiver__read(py, pipeline->address) };
	uint64_t globals;

	array__for_each(need, &functions->needs->list)
		need->is_current &= need->pipeline != pipeline->address;
	stage.row = stages__row(functions->stages, pipeline, stage.rule, NULL);
	if (stage.row && is_component(&stage))
		((struct label *)stage.row->pipeline)->is_part = true;
	globals = take_request(&stage);
	expect_methods(&stage);
	array__for_each(rule, &preset->rules) {
		stage.rule = rule;
		if (stage.rule->kind == RULE_PIPELINE_METHOD)
			take_own_stage(stage, globals);
		array__for_each(part, &pipeline->parts)
			take_part_stage(stage, part);
	}
	array__for_each(part, &pipeline->parts) {
		if (part->component && !part->gone_ns)
			take_component(functions, part);
	}
	py_needs__filter(functions->needs, is_still_needed, &stage);
}

void stage_functions__update(struct stage_functions *functions)
{
	struct pipelines *pipelines = &functions->stages->pipelines;
	const struct pipeline *pipeline;

	while ((pipeline = pipelines__take_new(pipelines))) {
		process__begin_caching(pipelines->py->process);
		take_pipeline(functions, pipeline);
		process__end_caching(pipelines->py->process);
	}
}

void stage_functions__expect(struct stage_functions *functions, uint64_t type)
{
	const struct py_runtime *py = functions->needs->py;
	const struct preset *framework = functions->stages->framework;

	if (!framework)
		return;
	array__for_each(rule, &framework->rules) {
		struct layers layers;

		if (rule->kind != RULE_COMPONENT_METHOD)
			continue;
		layers = layers__of(py, py_object__lookup(py, type, rule->function), rule);
		py_needs__add(functions->needs,
			      (struct py_need){ layers__code_to_watch(py, &layers), NEED_SPARE });
	}
}

static bool is_not_expected_of(struct py_need *need, void *row)
{
	if (need->row != row || need->kind > NEED_EXPECTED)
		return true;
	need->coverage = COVERAGE_EXACT;
	return false;
}

void stage_functions__note_direct(struct stage_functions *functions, struct row *row)
{
	if (!map__get_id(&functions->direct_rows, (uintptr_t)row) &&
	    map__put_id(&functions->direct_rows, (uintptr_t)row, row))
		py_needs__filter(functions->needs, is_not_expected_of, row);
}

struct request_function *stage_functions__request(const struct stage_functions *functions,
						  uint64_t type)
{
	return map__get_id(&functions->requests, type);
}

bool stage_functions__need_slot(const struct stage_functions *functions)
{
	map__for_each(const struct request_function, request, &functions->requests) {
		if (request->has_slot)
			return true;
	}
	return false;
}

bool stage_functions__await_blocks(struct stage_functions *functions)
{
	bool found = false;

	map__for_each(struct request_function, request, &functions->requests) {
		request->was_seen_whole |= !request->row || request->row->counts.calls;
		found |= request->has_blocks && !request->was_seen_whole;
	}
	return found;
}

void stage_functions__clear(struct stage_functions *functions)
{
	stand_ins__clear(&functions->stand_ins);
	map__clear(&functions->requests, free);
	map__clear(&functions->direct_rows, NULL);
}
