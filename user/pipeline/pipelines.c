#include "pipeline/pipelines.h"

#include <string.h>

#include "base/clock.h"
#include "cpython/values.h"
#include "presets/pattern.h"
#include "runtimes/torch/module.h"

#define PARTS_MAX 256
#define SETTLING_NS (2 * NS_PER_MS) /* the event of a change comes before the change */

struct pipeline_reading {
	const struct py_runtime *py;
	const struct preset *preset;
	typeof(((struct pipeline *)NULL)->parts) parts;
	bool has_registry;
};

static bool add_part(const char *name, uint64_t object, void *context)
{
	struct pipeline_reading *reading = context;
	struct part *part = NULL;

	if (strlen(name) < PIPELINE_NAME_MAX && reading->parts.count < PARTS_MAX)
		part = array__add(&reading->parts);
	if (part) {
		memcpy(part->name, name, strlen(name) + 1);
		part->preset = reading->preset;
		part->original = part->object = object;
		part->original_type = part->type = py__type_of(reading->py, object);
		part->method = preset__rule(reading->preset, RULE_PIPELINE_METHOD, name);
	}
	return reading->parts.count < PARTS_MAX;
}

static struct part *part_named(const struct pipeline_reading *reading, const char *name)
{
	array__for_each(part, &reading->parts) {
		if (!strcmp(part->name, name))
			return part;
	}
	return NULL;
}

/* An optional component that is not there is None, which any function may be called with. */
static bool mark_component(const char *name, uint64_t value, void *context)
{
	struct pipeline_reading *reading = context;
	struct part *part = part_named(reading, name);

	reading->has_registry = true;
	if (part)
		part->component = !globs__match(reading->preset->not_components, name) &&
				  !py__has_type(reading->py, part->object, "NoneType");
	return true;
}

/* A marker attribute that is a dict holds each component's class, or the component itself. */
static bool take_marker_entry(const char *name, uint64_t value, void *context)
{
	struct pipeline_reading *reading = context;

	if (!part_named(reading, name) && !py__is(reading->py, value, PY_TYPE_TYPE | PY_TYPE_STR))
		add_part(name, value, reading);
	return mark_component(name, value, reading);
}

static void read_marker(struct pipeline_reading *reading, uint64_t classes)
{
	const struct part *own = part_named(reading, reading->preset->marker[0]);
	const uint64_t marker = own ? own->object : classes;
	struct py_objects names = py_sequence__items(reading->py, marker);
	char name[PIPELINE_NAME_MAX];

	py_dict__for_each(reading->py, marker, take_marker_entry, reading);
	array__for_each(item, &names) {
		if (py__is(reading->py, *item, PY_TYPE_STR) &&
		    py_str__read(reading->py, *item, name, sizeof(name)))
			mark_component(name, 0, reading);
	}
	array__free(&names);
}

/* For a pipeline that does not list its components: the preset names them, or else all modules. */
static void guess_components(struct pipeline_reading *reading)
{
	const char *const *usual = reading->preset->usual_components;
	const bool takes_modules = !usual[0] && !reading->preset->modules_are_components;

	array__for_each(part, &reading->parts) {
		if (globs__match(usual, part->name) ||
		    (takes_modules && torch_module__is_class(reading->py, part->type)))
			mark_component(part->name, 0, reading);
	}
	reading->has_registry = true;
}

static void read_component(const struct py_runtime *py, struct part *part)
{
	part->original = torch_module__original(py, part->object);
	part->original_type = py__type_of(py, part->original);
}

static bool has_object(const struct pipeline_reading *reading, uint64_t object)
{
	array__for_each(part, &reading->parts) {
		if (part->object == object)
			return true;
	}
	return false;
}

static void keep_former_components(struct pipeline_reading *reading,
				   const struct pipeline *pipeline)
{
	array__for_each(part, &pipeline->parts) {
		struct part *kept = NULL;

		if (part->component && (!part->gone_ns || part->gone_ns > pipeline->seen_ns) &&
		    !has_object(reading, part->object) && reading->parts.count < 2 * PARTS_MAX)
			kept = array__add(&reading->parts);
		if (kept) {
			*kept = *part;
			kept->gone_ns = part->gone_ns ?: clock__now();
		}
	}
}

/* Keeps the old copy if the object is no longer a whole pipeline. */
static void copy_pipeline(struct pipelines *pipelines, struct pipeline *pipeline)
{
	const struct py_runtime *py = pipelines->py;
	const struct receiver self = receiver__read(py, pipeline->address);
	const struct pipeline_class *class =
		self.type == pipeline->type ? classes__find(&pipelines->classes, &self) : NULL;
	struct pipeline_reading reading = { py, class ? class->preset : NULL };
	const struct rule *request = class ? class->request : NULL;
	const bool whole = class && py_object__for_each(py, self.object, add_part, &reading);

	array__for_each(part, &reading.parts) {
		if (whole && globs__match(class->preset->registries, part->name))
			py_dict__for_each(py, part->object, mark_component, &reading);
	}
	if (class && class->preset->marker[0])
		read_marker(&reading, class->marker);
	if (class && !reading.has_registry && !class->preset->registries[0])
		guess_components(&reading);
	array__for_each(part, &reading.parts) {
		if (part->component)
			read_component(py, part);
	}
	if (reading.has_registry) {
		keep_former_components(&reading, pipeline);
		array__free(&pipeline->parts);
		pipeline->preset = reading.preset;
		pipeline->request = request;
		pipeline->parts = reading.parts;
		pipeline->read_ns = clock__now();
		pipeline->stale = false;
		pipeline->is_new = pipelines->has_new = true;
	} else {
		array__free(&reading.parts);
	}
	pipeline->unreadable = pipeline->stale;
}

static void read_pipeline(struct pipelines *pipelines, struct pipeline *pipeline)
{
	process__begin_caching(pipelines->py->process);
	copy_pipeline(pipelines, pipeline);
	process__end_caching(pipelines->py->process);
}

static struct pipeline *find(struct pipelines *pipelines, uint64_t address)
{
	for (size_t i = 0; i < PIPELINES_MAX; i++) {
		if (pipelines->known[i].address == address)
			return &pipelines->known[i];
	}
	return NULL;
}

const struct pipeline *pipelines__get(struct pipelines *pipelines, uint64_t address)
{
	return find(pipelines, address);
}

/* Finds or adds a pipeline's copy. A new copy replaces the one that has been quiet longest. */
static struct pipeline *find_or_add(struct pipelines *pipelines, const struct receiver *self,
				    uint64_t now_ns)
{
	const struct pipeline_class *class = classes__find(&pipelines->classes, self);
	struct pipeline *pipeline = find(pipelines, self->object);

	if (!pipeline) {
		pipeline = pipelines->known;
		for (size_t i = 1; i < PIPELINES_MAX; i++) {
			if (pipelines->known[i].seen_ns < pipeline->seen_ns)
				pipeline = &pipelines->known[i];
		}
		array__free(&pipeline->parts);
		*pipeline = (struct pipeline){ .address = self->object };
	}
	pipeline->stale |= pipeline->type != self->type;
	pipeline->type = self->type;
	pipeline->type_version = self->type_version;
	pipeline->preset = class ? class->preset : pipeline->preset;
	pipeline->seen_ns = now_ns;
	return pipeline;
}

void pipelines__found(struct pipelines *pipelines, const struct receiver *self)
{
	read_pipeline(pipelines, find_or_add(pipelines, self, clock__now()));
}

void pipelines__called(struct pipelines *pipelines, const struct receiver *self, uint64_t now_ns)
{
	struct pipeline *pipeline = find_or_add(pipelines, self, now_ns);

	if (pipeline->stale || pipeline->read_ns < now_ns)
		read_pipeline(pipelines, pipeline);
	/* Such a pipeline may be a module, whose children are not among its attributes. */
	if (pipeline->preset && pipeline->preset->modules_are_components)
		pipeline->awaited = 0;
	pipelines->missed |= pipeline->stale ||
			     (pipeline->awaited &&
			      !has_object(&(struct pipeline_reading){ .parts = pipeline->parts },
					  pipeline->awaited));
	pipeline->awaited = 0;
	pipeline->used_ns = now_ns;
}

void pipelines__reconfigured(struct pipelines *pipelines, const struct receiver *self,
			     uint64_t now_ns)
{
	struct pipeline *pipeline = find_or_add(pipelines, self, now_ns);

	/* The copy that its last call went by was made after this change. */
	pipelines->missed |= pipeline->used_ns && now_ns < pipeline->read_ns;
	pipeline->used_ns = 0;
	pipeline->changed_ns = now_ns;
	pipeline->stale = true;
	pipeline->unreadable = false;
}

void pipelines__rewired(struct pipelines *pipelines, const struct receiver *self, uint64_t module,
			uint64_t now_ns)
{
	struct pipeline *pipeline = find_or_add(pipelines, self, now_ns);

	pipeline->awaited = module ?: pipeline->awaited;
	pipeline->changed_ns = now_ns;
	pipeline->stale = true;
	pipeline->unreadable = false;
}

void pipelines__part_changed(struct pipelines *pipelines, uint64_t object, uint64_t now_ns)
{
	for (size_t i = 0; i < PIPELINES_MAX; i++) {
		struct pipeline *pipeline = &pipelines->known[i];

		array__for_each(part, &pipeline->parts) {
			if (part->object != object && part->original != object)
				continue;
			pipeline->stale = true;
			pipeline->changed_ns = now_ns;
		}
	}
}

void pipelines__reread(struct pipelines *pipelines, uint64_t address)
{
	struct pipeline *pipeline = find(pipelines, address);

	if (pipeline)
		read_pipeline(pipelines, pipeline);
}

void pipelines__read_stale(struct pipelines *pipelines)
{
	for (size_t i = 0; i < PIPELINES_MAX && pipelines->known[i].address; i++) {
		if (pipelines->known[i].stale && !pipelines->known[i].unreadable)
			read_pipeline(pipelines, &pipelines->known[i]);
	}
}

void pipelines__refresh(struct pipelines *pipelines, uint64_t now_ns)
{
	for (size_t i = 0; i < PIPELINES_MAX; i++) {
		struct pipeline *pipeline = &pipelines->known[i];

		if (!pipeline->changed_ns || since(pipeline->changed_ns, now_ns) < SETTLING_NS)
			continue;
		if (pipeline->stale || pipeline->read_ns < pipeline->changed_ns + SETTLING_NS)
			read_pipeline(pipelines, pipeline);
		pipeline->changed_ns = 0;
	}
}

const struct pipeline *pipelines__take_new(struct pipelines *pipelines)
{
	for (size_t i = 0; pipelines->has_new && i < PIPELINES_MAX; i++) {
		struct pipeline *pipeline = &pipelines->known[i];

		if (pipeline->is_new) {
			pipeline->is_new = false;
			return pipeline;
		}
	}
	pipelines->has_new = false;
	return NULL;
}

static bool is_called(const struct part *part, const struct receiver *self)
{
	return (part->object == self->object && part->type == self->type) ||
	       (part->original == self->object && part->original_type == self->type);
}

static const struct part *part_of(struct pipelines *pipelines, struct pipeline *pipeline,
				  const struct receiver *self)
{
	if (pipeline->stale && !pipeline->unreadable)
		read_pipeline(pipelines, pipeline);
	array__for_each(part, &pipeline->parts) {
		if (is_called(part, self))
			return part;
	}
	return NULL;
}

const struct part *pipelines__find_part(struct pipelines *pipelines, uint64_t address,
					const struct receiver *self)
{
	const struct part *latest = NULL;
	struct pipeline *pipeline;
	uint64_t latest_ns = 0;

	if (address) {
		pipeline = find(pipelines, address);
		if (!pipeline) { /* crowded out in the middle of its call */
			const struct receiver own = receiver__read(pipelines->py, address);

			pipeline = find_or_add(pipelines, &own, clock__now());
		}
		return part_of(pipelines, pipeline, self);
	}
	for (pipeline = pipelines->known; pipeline < pipelines->known + PIPELINES_MAX; pipeline++) {
		const struct part *part =
			pipeline->seen_ns > latest_ns ? part_of(pipelines, pipeline, self) : NULL;

		if (part) {
			latest = part;
			latest_ns = pipeline->seen_ns;
		}
	}
	return latest;
}

void pipelines__clear(struct pipelines *pipelines)
{
	classes__clear(&pipelines->classes);
	for (size_t i = 0; i < PIPELINES_MAX; i++)
		array__free(&pipelines->known[i].parts);
	memset(pipelines->known, 0, sizeof(pipelines->known));
}
