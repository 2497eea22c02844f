#include "pipeline/stages.h"

#include <ctype.h>
#include <string.h>

#include "pipeline/arguments.h"
#include "presets/pattern.h"

struct label *stages__label(struct stages *stages, enum label_kind kind, const char *name)
{
	struct label *label = stats__label(stages->stats, kind, name);

	if (label && !map__get_id(&stages->labels, (uintptr_t)label))
		map__put_id(&stages->labels, (uintptr_t)label, label);
	if (label)
		label->interpreted = true;
	if (stages->late)
		label__mark(label, COVERAGE_LATE);
	return label;
}

void stages__note_framework(struct stages *stages, const struct preset *framework)
{
	if (!stages->framework || (framework->request && !framework->modules_are_components))
		stages->framework = framework;
}

/* A framework that has a pipeline goes before one of its kind that may be only imported. */
static void note_pipeline(struct stages *stages, const struct preset *framework)
{
	const struct preset *known = stages->framework;

	if (known && (!known->request || known->modules_are_components))
		stages->framework = NULL;
	stages__note_framework(stages, framework);
}

void stages__mark_late(struct stages *stages)
{
	if (stages->late)
		return;
	stages->late = true;
	map__for_each(struct label, label, &stages->stats->labels) {
		if (label->kind == LABEL_CALLEE || map__get_id(&stages->labels, (uintptr_t)label))
			label__mark(label, COVERAGE_LATE);
	}
}

bool stages__applies(const struct rule *rule, const struct part *part)
{
	if (part->preset != rule->preset)
		return false;
	if (rule->kind == RULE_ATTRIBUTE_METHOD)
		return glob__matches(rule->attribute, part->name);
	if (part->method)
		return rule->kind == RULE_CALL;
	return part->component && (rule->kind == RULE_CALL || rule->kind == RULE_COMPONENT_METHOD);
}

static struct label *direct_label(struct stages *stages, enum label_kind kind, const char *name)
{
	struct label *label = stages__label(stages, kind, name);

	if (label)
		label->is_direct = true;
	return label;
}

static enum label_kind kind_of(const struct rule *rule)
{
	return rule->is_component ? LABEL_COMPONENT : LABEL_METHOD;
}

static struct label *method_label(struct stages *stages, const struct rule *rule)
{
	return direct_label(stages, kind_of(rule), rule->row);
}

/* The label of a rule's function on one of a pipeline's attributes; NULL if it does not apply. */
static struct label *part_label(struct stages *stages, const struct rule *rule,
				const struct part *part)
{
	char name[2 * PIPELINE_NAME_MAX];

	if (!stages__applies(rule, part))
		return NULL;
	if (part->method)
		return method_label(stages, part->method);
	if (rule->kind == RULE_ATTRIBUTE_METHOD && rule->row)
		return method_label(stages, rule);
	if (rule->kind == RULE_CALL)
		snprintf(name, sizeof(name), "component/%s", part->name);
	else
		snprintf(name, sizeof(name), "%s%s.%s",
			 rule->kind == RULE_COMPONENT_METHOD ? "component/" : "", part->name,
			 rule->function);
	if (rule->kind == RULE_ATTRIBUTE_METHOD)
		return direct_label(stages, LABEL_METHOD, name);
	return stages__label(stages, LABEL_COMPONENT, name);
}

/*
 * Whether the call is already counted: by a span with this label or on this subject, within the
 * innermost pipeline call. One call of a module is __call__, then a hook, then forward.
 */
static bool is_repeat(const struct thread *thread, const struct label *label, uint64_t subject)
{
	for (size_t depth = thread->stack.count; depth--;) {
		const struct span *span = &thread->stack.items[depth];

		if (span->label == label || (subject && span->py.subject == subject))
			return true;
		if (span->request)
			break;
	}
	return false;
}

/*
 * Whether a pipeline that has this rule is calling, and not one of its components. For a rule that
 * makes a component, not one of its methods either.
 */
static bool is_in_pipeline_code(struct stages *stages, const struct thread *thread,
				const struct rule *rule)
{
	for (size_t depth = thread->stack.count; depth--;) {
		const struct span *span = &thread->stack.items[depth];
		const struct pipeline *pipeline =
			span->request ? pipelines__get(&stages->pipelines, span->py.subject) : NULL;

		if (pipeline && pipeline->preset)
			return pipeline->preset == rule->preset;
		if (span->request || span->label->kind == LABEL_COMPONENT || rule->is_component)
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
			part = pipelines__find_part(&stages->pipelines, span->py.subject, self);
		if (span->py.preset && span->py.preset->modules_are_components)
			break;
	}
	return enclosed ? part : pipelines__find_part(&stages->pipelines, 0, self);
}

/* The label that groups the rows of a class. NULL if there is no room. */
static struct label *group_of(struct stages *stages, const struct pipeline_class *class)
{
	struct label *group = stats__label(stages->stats, LABEL_PIPELINE, class->name);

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
	span->label = stages__label(stages, LABEL_METHOD, class->request->row);
	span->py.subject = self->object;
	span->py.preset = class->preset;
	stages->first_request_ns = stages->first_request_ns ?: span->begin_ns;
	note_pipeline(stages, class->preset);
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
		      const struct part *part, struct span *span)
{
	struct label *label;

	if (is_repeat(thread, NULL, part->object))
		return;
	label = part_label(stages, rule, part);
	if (part->method && is_repeat(thread, label, 0))
		return;
	span->label = label;
	span->py.subject = part->object;
	span->py.subject_type = part->original_type;
}

/* Whether the rule is for calls on this pipeline. */
static bool is_for_pipeline(const struct rule *rule, const struct pipeline_class *class)
{
	if (!class || class->preset != rule->preset)
		return false;
	if (rule__is_whole(rule))
		return !strcmp(rule->row, class->request->row);
	if (rule->kind == RULE_CALL) /* a function on the way from __call__ to forward */
		return !class->request->is_named;
	return rule->kind == RULE_PIPELINE_METHOD || rule->kind == RULE_RECONFIGURE;
}

static void name_own_call(struct stages *stages, const struct thread *thread,
			  const struct stage_call *call, const struct pipeline_class *class,
			  struct span *span)
{
	/* Calling a generator only makes it, and is no request. */
	if (call->rule->kind == RULE_CALL && call->resumable == class->resumes)
		name_request(stages, thread, &call->self, class, span);
	else if (call->rule->kind == RULE_RECONFIGURE && !call->resumable)
		pipelines__reconfigured(&stages->pipelines, &call->self, span->begin_ns);
	else if (call->rule->kind == RULE_PIPELINE_METHOD && !call->resumable)
		name_method(stages, thread, call->rule, span);
}

/* Inside another framework's request, all but a model is part of whatever stage uses it. */
static bool is_for_instance(struct stages *stages, const struct thread *thread,
			    const struct rule *rule, const struct receiver *self)
{
	const struct span *request;

	if (rule->kind != RULE_CLASS_METHOD ||
	    !classes__match(&stages->pipelines.classes, self, rule))
		return false;
	if (rule__is_model(rule))
		return true;
	request = thread__request(thread);
	return request ? request->py.preset == rule->preset : !rule->is_token && !rule->next_row;
}

static void name_class_method(struct stages *stages, const struct thread *thread,
			      const struct rule *rule, const struct receiver *self,
			      struct span *span)
{
	char own[STATS_NAME_MAX / 2], name[STATS_NAME_MAX];
	struct label *label;

	if (rule->namer) {
		if (!argument__name(stages->pipelines.py, rule->namer, self->object, self->type,
				    own, sizeof(own)))
			strcpy(own, "?");
		label_text__complete(rule->row, own, name);
	}
	label = stages__label(stages, kind_of(rule), rule->namer ? name : rule->row);
	if (!is_repeat(thread, label, 0))
		span->label = label;
	span->py.rule = rule;
}

static void name_other_call(struct stages *stages, const struct thread *thread,
			    struct stage_call *call, struct span *span)
{
	const struct part *part = find_part(stages, thread, &call->self);

	for (const struct rule *rule = call->rule; rule; rule = rule->namesake) {
		if (part && stages__applies(rule, part))
			name_part(stages, thread, rule, part, span);
		else if (is_for_instance(stages, thread, rule, &call->self))
			name_class_method(stages, thread, rule, &call->self, span);
		else if (rule->kind == RULE_PIPELINE_METHOD &&
			 is_in_pipeline_code(stages, thread, rule))
			name_method(stages, thread, rule, span);
		else
			continue;
		call->rule = rule;
		return;
	}
}

bool stages__name(struct stages *stages, const struct thread *thread, struct stage_call *call,
		  struct span *span)
{
	const struct pipeline_class *class = classes__find(&stages->pipelines.classes, &call->self);
	const struct rule *own = call->rule;

	while (own && !is_for_pipeline(own, class))
		own = own->namesake;
	if (own) {
		call->rule = own;
		name_own_call(stages, thread, call, class, span);
	} else if (!call->resumable) {
		name_other_call(stages, thread, call, span);
	}
	if (stages->pipelines.missed)
		stages__mark_late(stages);
	return own;
}

struct label *stages__block(struct stages *stages, const struct receiver *self)
{
	const char *class = classes__block(&stages->pipelines.classes, self);
	char name[sizeof("block/") + PIPELINE_NAME_MAX];

	if (!class)
		return NULL;
	snprintf(name, sizeof(name), "block/%s", class);
	return stages__label(stages, LABEL_METHOD, name);
}

/* The module goes by the end of its path, with the indexes before that: encoder, or heads.0. */
static const char *end_of_path(const char *path)
{
	const char *end = strchr(path, '\0');

	while (end > path && (end[-1] != '.' || isdigit((unsigned char)*end)))
		end--;
	return end;
}

struct label *stages__module(struct stages *stages, const struct span *request, uint64_t module,
			     const char *path)
{
	const struct pipeline *pipeline = pipelines__get(&stages->pipelines, request->py.subject);
	const char *own = module == request->py.subject ? "model" : end_of_path(path);
	char name[STATS_NAME_MAX];

	if (!request->py.preset || !request->py.preset->modules_are_components)
		return NULL;
	for (size_t i = 0; pipeline && i < pipeline->parts.count; i++) {
		if (pipeline->parts.items[i].object == module)
			own = pipeline->parts.items[i].name;
	}
	snprintf(name, sizeof(name), "component/%s", own);
	return stages__label(stages, LABEL_COMPONENT, name);
}

const char *stages__name_callee(struct stages *stages, const struct thread *thread,
				const struct receiver *self)
{
	const struct part *part = find_part(stages, thread, self);

	return part && part->preset->callees_go_by_attribute ? part->name : NULL;
}

struct row *stages__row(struct stages *stages, const struct pipeline *pipeline,
			const struct rule *rule, const struct part *part)
{
	const struct receiver self = { pipeline->address, pipeline->type, pipeline->type_version };
	const struct pipeline_class *class = classes__find(&stages->pipelines.classes, &self);
	struct label *group = class ? group_of(stages, class) : NULL, *label;

	if (!group)
		return NULL;
	if (part)
		label = part_label(stages, rule, part);
	else if (rule->kind == RULE_CALL)
		label = stages__label(stages, LABEL_METHOD, class->request->row);
	else
		label = method_label(stages, rule);
	return label__row(label, group);
}

bool stages__adopt(struct stages *stages, uint64_t object)
{
	const struct receiver self = receiver__read(stages->pipelines.py, object);
	const struct pipeline_class *class = classes__find(&stages->pipelines.classes, &self);

	if (!class)
		return false;
	note_pipeline(stages, class->preset);
	pipelines__found(&stages->pipelines, &self);
	return true;
}

void stages__free(struct stages *stages)
{
	pipelines__clear(&stages->pipelines);
	map__clear(&stages->labels, NULL);
}
