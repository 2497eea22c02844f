#include "trace/pipelines.h"

#include <string.h>

#include "base/clock.h"
#include "presets/pattern.h"

#define TYPES_MAX 16384
#define PARTS_MAX 256

struct type {
	uint32_t version;
	char class_name[]; /* empty unless it is a pipeline's */
};

struct receiver receiver__read(const struct py_runtime *py, uint64_t object)
{
	const uint64_t type = py__type_of(py, object);

	return (struct receiver){ object, type,
				  py__field(py, type, py->layout->probe.type_version) };
}

static bool any_matches(const char *const *globs, const char *text)
{
	while (*globs && !glob__matches(*globs, text))
		globs++;
	return *globs;
}

static struct type *read_type(const struct pipelines *pipelines, uint64_t address)
{
	char name[PIPELINE_NAME_MAX];
	uint64_t mro[PY_MRO_MAX];
	size_t count = py_type__mro(pipelines->py, address, mro, ARRAY_SIZE(mro)), base = 0;
	struct type *type;

	if (!count)
		return NULL;
	while (base < count && !(py_type__name(pipelines->py, mro[base], name, sizeof(name)) &&
				 any_matches(pipelines->preset->base_classes, name)))
		base++;
	if (base == count)
		name[0] = '\0';
	else if (!py_type__name(pipelines->py, address, name, sizeof(name)))
		strcpy(name, "?");
	type = malloc(sizeof(*type) + strlen(name) + 1);
	if (type)
		memcpy(type->class_name, name, strlen(name) + 1);
	return type;
}

const char *pipelines__class_name(struct pipelines *pipelines, uint64_t address, uint32_t version)
{
	struct type *type = map__get_id(&pipelines->types, address), *fresh;

	/* Types die too, and their addresses are reused; but never with the same version. */
	if (address && (!type || type->version != version) &&
	    (fresh = read_type(pipelines, address))) {
		free(map__take_id(&pipelines->types, address));
		if (map__count(&pipelines->types) >= TYPES_MAX)
			map__clear(&pipelines->types, free);
		fresh->version = version;
		type = map__put_id(&pipelines->types, address, fresh) ? fresh : NULL;
		if (!type)
			free(fresh);
	}
	return type && type->class_name[0] ? type->class_name : NULL;
}

struct reading {
	const struct pipelines *pipelines;
	typeof(((struct pipeline *)NULL)->parts) parts;
	bool has_registry;
};

static bool add_part(const char *name, uint64_t object, void *context)
{
	struct reading *reading = context;
	struct part *part = strlen(name) < PIPELINE_NAME_MAX ? array__add(&reading->parts) : NULL;

	if (part) {
		memcpy(part->name, name, strlen(name) + 1);
		part->object = object;
		part->type = py__type_of(reading->pipelines->py, object);
	}
	return reading->parts.count < PARTS_MAX;
}

/* An optional component that is not there. Any function may be called with that same None. */
static bool is_absent(const struct pipelines *pipelines, const struct part *part)
{
	char type[PIPELINE_NAME_MAX];

	return py_type__name(pipelines->py, part->type, type, sizeof(type)) &&
	       !strcmp(type, "NoneType");
}

static bool mark_component(const char *name, uint64_t value, void *context)
{
	struct reading *reading = context;

	reading->has_registry = true;
	array__for_each(part, &reading->parts) {
		if (!strcmp(part->name, name))
			part->component =
				!any_matches(reading->pipelines->preset->not_components, name) &&
				!is_absent(reading->pipelines, part);
	}
	return true;
}

struct stand_in_search {
	const struct pipelines *pipelines;
	struct part *part;
	size_t count;
};

static bool add_stand_in(const char *name, uint64_t value, void *context)
{
	struct stand_in_search *search = context;
	const struct preset *preset = search->pipelines->preset;
	const struct rule *rule = preset__rule(preset, name);

	if (!strcmp(name, preset->submodules))
		value = py_dict__get(search->pipelines->py, value, preset->compiled_module);
	else if (!rule || rule->kind != RULE_COMPONENT_METHOD)
		value = 0;
	if (value)
		search->part->stand_ins[search->count++] = value;
	return search->count < ARRAY_SIZE(search->part->stand_ins);
}

/* Keeps the old copy if the object is no longer a whole pipeline. */
static void read_pipeline(const struct pipelines *pipelines, struct pipeline *pipeline)
{
	struct reading reading = { .pipelines = pipelines };
	bool whole = py__type_of(pipelines->py, pipeline->address) == pipeline->type &&
		     py_object__for_each(pipelines->py, pipeline->address, add_part, &reading);

	array__for_each(part, &reading.parts) {
		if (whole && any_matches(pipelines->preset->registries, part->name))
			py_dict__for_each(pipelines->py, part->object, mark_component, &reading);
	}
	array__for_each(part, &reading.parts) {
		if (part->component)
			py_object__for_each(pipelines->py, part->object, add_stand_in,
					    &(struct stand_in_search){ pipelines, part });
	}
	if (reading.has_registry) {
		array__free(&pipeline->parts);
		pipeline->parts = reading.parts;
		pipeline->read_ns = clock__now();
		pipeline->stale = false;
	} else {
		array__free(&reading.parts);
	}
	pipeline->unreadable = pipeline->stale;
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

/* The copy of a pipeline. A new one takes the place of the one that has been quiet for longest. */
static struct pipeline *sight(struct pipelines *pipelines, uint64_t address, uint64_t type,
			      uint64_t now_ns)
{
	struct pipeline *pipeline = find(pipelines, address);

	if (!pipeline) {
		pipeline = pipelines->known;
		for (size_t i = 1; i < PIPELINES_MAX; i++) {
			if (pipelines->known[i].seen_ns < pipeline->seen_ns)
				pipeline = &pipelines->known[i];
		}
		array__free(&pipeline->parts);
		*pipeline = (struct pipeline){ .address = address };
	}
	pipeline->stale |= pipeline->type != type;
	pipeline->type = type;
	pipeline->seen_ns = now_ns;
	return pipeline;
}

const struct pipeline *pipelines__found(struct pipelines *pipelines, uint64_t address,
					uint64_t type)
{
	struct pipeline *pipeline = sight(pipelines, address, type, clock__now());

	read_pipeline(pipelines, pipeline);
	return pipeline;
}

void pipelines__called(struct pipelines *pipelines, uint64_t address, uint64_t type,
		       uint64_t now_ns)
{
	struct pipeline *pipeline = sight(pipelines, address, type, now_ns);

	if (pipeline->stale || pipeline->read_ns < now_ns)
		read_pipeline(pipelines, pipeline);
	pipelines->missed |= pipeline->stale;
	pipeline->used_ns = now_ns;
}

void pipelines__reconfigured(struct pipelines *pipelines, uint64_t address, uint64_t type,
			     uint64_t now_ns)
{
	struct pipeline *pipeline = sight(pipelines, address, type, now_ns);

	/* The copy that its last call went by was made after this change. */
	pipelines->missed |= pipeline->used_ns && now_ns < pipeline->read_ns;
	pipeline->used_ns = 0;
	pipeline->stale = true;
	pipeline->unreadable = false;
}

static bool is_called(const struct part *part, const struct receiver *self)
{
	for (size_t i = 0; i < ARRAY_SIZE(part->stand_ins) && part->stand_ins[i]; i++) {
		if (part->stand_ins[i] == self->object || part->stand_ins[i] == self->wrapper)
			return true;
	}
	return part->object == self->object && part->type == self->type;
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
		if (!pipeline) /* crowded out in the middle of its call */
			pipeline = sight(pipelines, address, py__type_of(pipelines->py, address),
					 clock__now());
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
	map__clear(&pipelines->types, free);
	for (size_t i = 0; i < PIPELINES_MAX; i++)
		array__free(&pipelines->known[i].parts);
	memset(pipelines->known, 0, sizeof(pipelines->known));
}
