#include "trace/stages.h"

#include "cpython/heap.h"
#include "presets/pattern.h"

static struct label *stage_label(struct stages *stages, enum label_kind kind, const char *name)
{
	struct label *label = ledger__label(stages->ledger, kind, name);

	if (label && !map__get_id(&stages->labels, (uintptr_t)label))
		map__put_id(&stages->labels, (uintptr_t)label, label);
	if (stages->late)
		label__mark(label, COVERAGE_LATE);
	return label;
}

static bool mark_late(void *label, void *context)
{
	label__mark(label, COVERAGE_LATE);
	return true;
}

void stages__mark_late(struct stages *stages)
{
	if (!stages->late)
		map__filter(&stages->labels, mark_late, NULL);
	stages->late = true;
}

/* The label of a rule's function on one of a pipeline's attributes; NULL if it does not apply. */
static struct label *part_label(struct stages *stages, const struct rule *rule,
				const struct part *part)
{
	char name[2 * PIPELINE_NAME_MAX];

	if (rule->kind == RULE_CALL && part->component)
		snprintf(name, sizeof(name), "component/%s", part->name);
	else if (rule->kind == RULE_COMPONENT_METHOD && part->component)
		snprintf(name, sizeof(name), "component/%s.%s", part->name, rule->function);
	else if (rule->kind == RULE_ATTRIBUTE_METHOD && glob__matches(rule->attribute, part->name))
		snprintf(name, sizeof(name), "%s.%s", part->name, rule->function);
	else
		return NULL;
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

/* Whether a pipeline is calling, and not one of its components. */
static bool is_in_pipeline_code(const struct thread *thread)
{
	for (size_t depth = thread->stack.count; depth--;) {
		const struct span *span = &thread->stack.items[depth];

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

static void name_request(struct stages *stages, const struct thread *thread,
			 const struct receiver *self, const char *class_name, struct span *span)
{
	if (is_repeat(thread, NULL, self->object)) /* a decorator, or super().__call__ */
		return;
	span->pipeline = ledger__label(stages->ledger, LABEL_PIPELINE, class_name);
	span->label = stage_label(stages, LABEL_METHOD, stages->pipelines.preset->request_row);
	span->subject = self->object;
	pipelines__called(&stages->pipelines, self->object, self->type, span->begin_ns);
}

static void name_method(struct stages *stages, const struct thread *thread, const struct rule *rule,
			struct span *span)
{
	struct label *label = stage_label(stages, LABEL_METHOD, rule->function);

	if (!is_repeat(thread, label, 0))
		span->label = label;
}

static void name_part(struct stages *stages, const struct thread *thread, const struct rule *rule,
		      const struct receiver *self, struct span *span)
{
	const struct part *part = find_part(stages, thread, self);

	if (part && !is_repeat(thread, NULL, part->object)) {
		span->label = part_label(stages, rule, part);
		span->subject = part->object;
	}
}

bool stages__name(struct stages *stages, const struct thread *thread, const struct rule *rule,
		  const struct receiver *self, struct span *span)
{
	const char *class_name =
		pipelines__class_name(&stages->pipelines, self->type, self->type_version);

	if (rule->kind == RULE_RECONFIGURE) {
		if (class_name)
			pipelines__reconfigured(&stages->pipelines, self->object, self->type,
						span->begin_ns);
	} else if (rule->kind == RULE_PIPELINE_METHOD) {
		if (class_name || is_in_pipeline_code(thread))
			name_method(stages, thread, rule, span);
	} else if (!class_name) {
		name_part(stages, thread, rule, self, span);
	} else if (rule->kind == RULE_CALL) {
		name_request(stages, thread, self, class_name, span);
	}
	if (stages->pipelines.missed)
		stages__mark_late(stages);
	return class_name;
}

/* Gives an empty row to each stage that the pipeline has a function for. */
static void declare(struct stages *stages, const struct pipeline *pipeline, const char *class_name)
{
	const struct py_runtime *py = stages->pipelines.py;
	const struct preset *preset = stages->pipelines.preset;
	const struct label *group = ledger__label(stages->ledger, LABEL_PIPELINE, class_name);
	char module_name[PY_NAME_MAX];
	uint64_t module = 0;

	if (py_str__read(py, py_object__lookup(py, pipeline->type, "__module__"), module_name,
			 sizeof(module_name)))
		module = py_dict__get(py, py_heap__modules(py), module_name);
	label__row(stage_label(stages, LABEL_METHOD, preset->request_row), group);
	for (const struct rule *rule = preset->rules; rule->function; rule++) {
		if (rule->kind == RULE_PIPELINE_METHOD &&
		    (py_object__lookup(py, pipeline->type, rule->function) ||
		     py_object__get(py, module, rule->function)))
			label__row(stage_label(stages, LABEL_METHOD, rule->function), group);
		array__for_each(part, &pipeline->parts) {
			struct label *label = part_label(stages, rule, part);

			if (label && !py__is(py, part->object, PY_TYPE_STR) &&
			    py_object__lookup(py, part->type, rule->function))
				label__row(label, group);
		}
	}
}

struct survey {
	struct stages *stages;
	struct map is_pipeline; /* by type: the answer for most objects, without another read */
	ARRAY(uint64_t) found;
};

static void survey_object(uint64_t object, uint64_t type, void *context)
{
	static bool answers[] = { false, true };
	struct survey *survey = context;
	struct pipelines *pipelines = &survey->stages->pipelines;
	bool *answer = map__get_id(&survey->is_pipeline, type);
	uint64_t *slot;

	if (!answer) {
		const struct receiver self = receiver__read(pipelines->py, object);

		answer = &answers[!!pipelines__class_name(pipelines, type, self.type_version)];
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
		const char *class_name =
			pipelines__class_name(pipelines, self.type, self.type_version);

		if (class_name)
			declare(stages, pipelines__found(pipelines, *object, self.type),
				class_name);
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
}
