#include "python/stages.h"

#include <string.h>

#include "cpython/heap.h"
#include "presets/pattern.h"

#define OWNERS_MAX 4096

static struct label *stage_label(struct stages *stages, enum label_kind kind, const char *name)
{
	struct label *label = ledger__label(stages->ledger, kind, name);

	if (label && !map__get_id(&stages->labels, (uintptr_t)label))
		map__put_id(&stages->labels, (uintptr_t)label, label);
	if (label)
		label->interpreted = true;
	if (stages->late)
		label__mark(label, COVERAGE_LATE);
	return label;
}

static bool mark_late(void *value, void *context)
{
	const struct stages *stages = context;
	struct label *label = value;

	if (label->kind == LABEL_CALLEE || map__get_id(&stages->labels, (uintptr_t)label))
		label__mark(label, COVERAGE_LATE);
	return true;
}

void stages__mark_late(struct stages *stages)
{
	if (!stages->late)
		map__filter(&stages->ledger->labels, mark_late, stages);
	stages->late = true;
}

static bool applies(const struct rule *rule, const struct part *part)
{
	if (!preset__rule(part->preset, rule->function))
		return false;
	if (rule->kind == RULE_ATTRIBUTE_METHOD)
		return glob__matches(rule->attribute, part->name);
	if (part->method)
		return rule->kind == RULE_CALL;
	return part->component && (rule->kind == RULE_CALL || rule->kind == RULE_COMPONENT_METHOD);
}

static struct label *method_label(struct stages *stages, const struct rule *rule)
{
	return stage_label(stages, LABEL_METHOD, rule->row ?: rule->function);
}

/* The label of a rule's function on one of a pipeline's attributes; NULL if it does not apply. */
static struct label *part_label(struct stages *stages, const struct rule *rule,
				const struct part *part)
{
	char name[2 * PIPELINE_NAME_MAX];

	if (!applies(rule, part))
		return NULL;
	if (part->method)
		return method_label(stages, part->method);
	if (rule->kind == RULE_CALL)
		snprintf(name, sizeof(name), "component/%s", part->name);
	else
		snprintf(name, sizeof(name), "%s%s.%s",
			 rule->kind == RULE_COMPONENT_METHOD ? "component/" : "", part->name,
			 rule->function);
	return stage_label(
		stages, rule->kind == RULE_ATTRIBUTE_METHOD ? LABEL_METHOD : LABEL_COMPONENT, name);
}

/*
 * Whether the call is already counted: by a span with this label or on this subject, within the
 * innermost pipeline call. One call of a module is __call__, then a hook, then forward.
 */
static bool is_repeat(const struct thread *thread, const struct label *label, uint64_t subject)
{
	for (size_t depth = thread->stack.count; depth--;) {
		const struct span *span = &thread->stack.items[depth];

		if (span->label == label || (subject && !span->native && span->subject == subject))
			return true;
		if (span->request)
			break;
	}
	return false;
}

/* Whether a pipeline that has this rule is calling, and not one of its components. */
static bool is_in_pipeline_code(struct stages *stages, const struct thread *thread,
				const struct rule *rule)
{
	for (size_t depth = thread->stack.count; depth--;) {
		const struct span *span = &thread->stack.items[depth];
		const struct pipeline *pipeline =
			span->request ? pipelines__get(&stages->pipelines, span->subject) : NULL;

		if (pipeline && pipeline->preset)
			return preset__rule(pipeline->preset, rule->function);
		if (span->request || span->label->kind == LABEL_COMPONENT)
			return span->request;
	}
	return false;
}

/* An object goes by its name on the innermost enclosing pipeline that holds it. */
static const struct part *find_part(struct stages *stages, const struct thread *thread,
				    const struct receiver *self)
{
	const struct part *part = NULL;
	bool enclosed = false;

	for (size_t depth = thread->stack.count; !part && depth--;) {
		const struct span *span = &thread->stack.items[depth];

		enclosed |= span->request;
		if (span->request)
			part = pipelines__find_part(&stages->pipelines, span->subject, self);
	}
	return enclosed ? part : pipelines__find_part(&stages->pipelines, 0, self);
}

static bool has_function(struct stages *stages, uint64_t type, const struct rule *rule,
			 uint64_t function)
{
	const uint64_t key[] = { type, function };
	bool *answer = map__get(&stages->owners, key, sizeof(key));

	if (!answer) {
		answer = map__flag(py_object__lookup(stages->pipelines.py, type, rule->function) ==
				   function);
		if (map__count(&stages->owners) >= OWNERS_MAX)
			map__clear(&stages->owners, NULL);
		map__put(&stages->owners, key, sizeof(key), answer);
	}
	return *answer;
}

/* A watchpoint may see a wrapper only after its *args are gone. Then its function has to tell. */
static const struct part *find_owner(struct stages *stages, const struct thread *thread,
				     const struct rule *rule, uint64_t wrapper)
{
	const struct span *request = thread__request(thread);
	const struct pipeline *pipeline =
		request ? pipelines__get(&stages->pipelines, request->subject) : NULL;
	const struct part *owner = NULL;

	if (!pipeline)
		return NULL;
	array__for_each(part, &pipeline->parts) {
		if (!applies(rule, part) || !has_function(stages, part->type, rule, wrapper))
			continue;
		if (owner) {
			label__mark(part_label(stages, rule, owner), COVERAGE_PARTIAL);
			label__mark(part_label(stages, rule, part), COVERAGE_PARTIAL);
		}
		owner = part;
	}
	return owner;
}

/* The label that groups the rows of a class. NULL if there is no room. */
static struct label *group_of(struct stages *stages, const struct pipeline_class *class)
{
	struct label *group = ledger__label(stages->ledger, LABEL_PIPELINE, class->name);

	if (group)
		group->components_are_methods = class->preset->components_are_methods;
	return group;
}

static void name_request(struct stages *stages, const struct thread *thread,
			 const struct receiver *self, const struct pipeline_class *class,
			 struct span *span)
{
	if (is_repeat(thread, NULL, self->object)) /* a decorator, or super().__call__ */
		return;
	span->pipeline = group_of(stages, class);
	span->label = stage_label(stages, LABEL_METHOD, PRESET_REQUEST_ROW);
	span->subject = self->object;
	pipelines__called(&stages->pipelines, self, span->begin_ns);
}

static void name_method(struct stages *stages, const struct thread *thread, const struct rule *rule,
			struct span *span)
{
	struct label *label = method_label(stages, rule);

	if (!is_repeat(thread, label, 0))
		span->label = label;
}

static void name_part(struct stages *stages, const struct thread *thread, const struct rule *rule,
		      const struct receiver *self, struct span *span)
{
	const struct part *part = find_part(stages, thread, self);
	struct label *label;

	if (!part && !self->object && self->wrapper)
		part = find_owner(stages, thread, rule, self->wrapper);
	if (!part || is_repeat(thread, NULL, part->object))
		return;
	label = part_label(stages, rule, part);
	if (part->method && is_repeat(thread, label, 0))
		return;
	span->label = label;
	span->subject = part->object;
	span->subject_type = part->original_type;
}

bool stages__name(struct stages *stages, const struct thread *thread, const struct rule *rule,
		  const struct receiver *self, struct span *span)
{
	const struct pipeline_class *class = classes__find(&stages->pipelines.classes, self);
	const struct rule *own = class ? preset__rule(class->preset, rule->function) : NULL;
	const bool on_pipeline = own && !own->only_on_parts;

	if (rule->kind == RULE_RECONFIGURE) {
		if (on_pipeline)
			pipelines__reconfigured(&stages->pipelines, self, span->begin_ns);
	} else if (rule->kind == RULE_PIPELINE_METHOD) {
		if (on_pipeline || is_in_pipeline_code(stages, thread, rule))
			name_method(stages, thread, rule, span);
	} else if (!on_pipeline) {
		name_part(stages, thread, rule, self, span);
	} else if (rule->kind == RULE_CALL) {
		name_request(stages, thread, self, class, span);
	}
	if (stages->pipelines.missed)
		stages__mark_late(stages);
	return on_pipeline;
}

const char *stages__name_callee(struct stages *stages, const struct thread *thread,
				const struct receiver *self)
{
	const struct part *part = find_part(stages, thread, self);

	return part && part->preset->callees_go_by_attribute ? part->name : NULL;
}

static uint64_t module_of(const struct py_runtime *py, uint64_t type)
{
	char name[PY_NAME_MAX];

	if (!py_str__read(py, py_object__lookup(py, type, "__module__"), name, sizeof(name)))
		return 0;
	return py_dict__get(py, py_heap__modules(py), name);
}

static uint64_t own_function(const struct py_runtime *py, uint64_t type, uint64_t module,
			     const struct rule *rule)
{
	const uint64_t method = py_object__lookup(py, type, rule->function);

	return method ? method : py_object__get(py, module, rule->function);
}

uint64_t stages__own_function(const struct stages *stages, uint64_t type, const struct rule *rule)
{
	return own_function(stages->pipelines.py, type, module_of(stages->pipelines.py, type),
			    rule);
}

static bool is_replaced(const struct pipeline *pipeline, const struct rule *rule)
{
	array__for_each(part, &pipeline->parts) {
		if (part->method && !strcmp(part->method->row ?: part->name, rule->function))
			return true;
	}
	return false;
}

void stages__for_each(struct stages *stages, const struct pipeline *pipeline,
		      void (*visit)(const struct stage_place *place, void *context), void *context)
{
	const struct py_runtime *py = stages->pipelines.py;
	const uint64_t module = module_of(py, pipeline->type);

	if (!pipeline->preset)
		return;
	for (const struct rule *rule = pipeline->preset->rules; rule->function; rule++) {
		struct stage_place place = { .rule = rule, .key = rule->function };

		if (rule->kind == RULE_PIPELINE_METHOD && !is_replaced(pipeline, rule) &&
		    own_function(py, pipeline->type, module, rule) &&
		    (place.label = method_label(stages, rule)))
			visit(&place, context);
		array__for_each(part, &pipeline->parts) {
			place = (struct stage_place){ part_label(stages, rule, part), rule, part,
						      rule->kind == RULE_CALL ? part->name
									      : rule->function };
			if (place.label && !py__is(py, part->object, PY_TYPE_STR) &&
			    py_object__lookup(py, part->original_type, rule->function))
				visit(&place, context);
		}
	}
}

uint64_t stages__signature(const struct pipeline *pipeline)
{
	uint64_t signature = pipeline->type;

	array__for_each(part, &pipeline->parts) {
		const struct rule *rule = part->preset->rules;

		while (rule->function && !applies(rule, part))
			rule++;
		if (rule->function)
			signature =
				signature * 0x100000001b3 ^ (part->original_type + part->manner);
	}
	return signature;
}

static void add_empty_row(const struct stage_place *place, void *group)
{
	label__row(place->label, group);
}

static void declare(struct stages *stages, const struct receiver *self)
{
	const struct pipeline_class *class = classes__find(&stages->pipelines.classes, self);
	struct label *group = class ? group_of(stages, class) : NULL;

	if (!group)
		return;
	stages->framework = class->preset;
	label__row(stage_label(stages, LABEL_METHOD, PRESET_REQUEST_ROW), group);
	stages__for_each(stages, pipelines__found(&stages->pipelines, self), add_empty_row, group);
}

struct survey {
	struct stages *stages;
	struct map is_pipeline; /* by type: the answer for most objects, without another read */
	ARRAY(uint64_t) found;
};

static void survey_object(uint64_t object, uint64_t type, void *context)
{
	struct survey *survey = context;
	struct pipelines *pipelines = &survey->stages->pipelines;
	bool *answer = map__get_id(&survey->is_pipeline, type);
	uint64_t *slot;

	if (!answer) {
		const struct receiver self = receiver__read(pipelines->py, object);

		answer = map__flag(classes__find(&pipelines->classes, &self));
		map__put_id(&survey->is_pipeline, type, answer);
	}
	if (!*answer || survey->found.count == PIPELINES_MAX)
		return;
	array__for_each(known, &survey->found) {
		if (*known == object)
			return;
	}
	slot = array__add(&survey->found);
	if (slot)
		*slot = object;
}

size_t stages__survey(struct stages *stages)
{
	struct pipelines *pipelines = &stages->pipelines;
	struct survey survey = { .stages = stages };
	size_t count;

	py_heap__for_each(pipelines->py, survey_object, &survey);
	array__for_each(object, &survey.found) {
		const struct receiver self = receiver__read(pipelines->py, *object);

		declare(stages, &self);
	}
	count = survey.found.count;
	map__clear(&survey.is_pipeline, NULL);
	array__free(&survey.found);
	return count;
}

void stages__free(struct stages *stages)
{
	pipelines__clear(&stages->pipelines);
	map__clear(&stages->labels, NULL);
	map__clear(&stages->owners, NULL);
}
