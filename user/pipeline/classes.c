#include "pipeline/classes.h"

#include <string.h>

#include "base/array.h"
#include "cpython/functions.h"

#define TYPES_MAX 16384
#define MARKER_CHECKS_MAX 16

/*
 * How surely a class is a preset's pipeline. The strongest claim wins: diffusers and MAX both have
 * a class named DiffusionPipeline, and only MAX's declares `components` as a dict.
 */
enum claim {
	CLAIM_NONE,
	CLAIM_POSSIBLE, /* it has the request function */
	CLAIM_RESEMBLES,
	CLAIM_INHERITS,
	CLAIM_DECLARES,
};

struct receiver receiver__read(const struct py_runtime *py, uint64_t object)
{
	const uint64_t type = py__type_of(py, object);

	return (struct receiver){ object, type,
				  py__field(py, type, py->layout->probe.type_version) };
}

static bool inherits(const struct py_runtime *py, uint64_t type, const char *const *bases)
{
	while (bases && *bases && !py_type__inherits(py, type, *bases))
		bases++;
	return bases && *bases;
}

static bool resumes(const struct py_runtime *py, uint64_t type, const char *method)
{
	uint64_t layers[PY_LAYERS_MAX];
	const size_t count =
		py_functions__layers_of(py, py_object__lookup(py, type, method), method, layers);

	return count &&
	       py_code__flags(py, py_function__code(py, layers[count - 1])) & PY_CO_RESUMABLE;
}

static enum claim claim_of(const struct py_runtime *py, const struct preset *preset, uint64_t type,
			   uint64_t *marker)
{
	const bool possible =
		preset->marker[0] && py_object__lookup(py, type, preset->request->function);

	*marker = possible ? py_object__lookup(py, type, preset->marker[0]) : 0;
	if (py__is(py, *marker, PY_TYPE_DICT))
		return CLAIM_DECLARES;
	if (inherits(py, type, preset->base_classes))
		return CLAIM_INHERITS;
	return *marker ? CLAIM_RESEMBLES : possible ? CLAIM_POSSIBLE : CLAIM_NONE;
}

static struct pipeline_class *read_class(const struct classes *classes, const struct receiver *self)
{
	const struct py_runtime *py = classes->py;
	struct pipeline_class best = { .version = self->type_version }, *class;
	enum claim strongest = CLAIM_NONE;
	char name[PIPELINE_NAME_MAX] = "";
	uint64_t marker;

	if (!py_type__mro(py, self->type, &marker, 1))
		return NULL;
	array__for_each(preset, &classes->presets->list) {
		const enum claim claim = claim_of(py, *preset, self->type, &marker);

		best.is_block |= inherits(py, self->type, (*preset)->block_classes);
		if (claim <= strongest)
			continue;
		strongest = claim;
		best.preset = *preset;
		best.marker = marker;
	}
	best.resumes = strongest && resumes(py, self->type, best.preset->request->function);
	if ((strongest || best.is_block) && !py_type__name(py, self->type, name, sizeof(name)))
		strcpy(name, "?");
	best.checks_left = strongest == CLAIM_POSSIBLE ? MARKER_CHECKS_MAX : 0;
	class = malloc(sizeof(*class) + strlen(name) + 1);
	if (class) {
		*class = best;
		memcpy(class->name, name, strlen(name) + 1);
	}
	return class;
}

static void ask_instance(const struct py_runtime *py, struct pipeline_class *class, uint64_t object)
{
	if (py_object__get(py, object, class->preset->marker[0]))
		class->checks_left = 0;
	else if (!--class->checks_left)
		class->preset = NULL;
}

static struct pipeline_class *class_of(struct classes *classes, const struct receiver *self)
{
	struct pipeline_class *class = map__get_id(&classes->known, self->type), *fresh;

	/* Types die too, and their addresses are reused; but never with the same version. */
	if (self->type && (!class || class->version != self->type_version) &&
	    (fresh = read_class(classes, self))) {
		free(map__take_id(&classes->known, self->type));
		if (map__count(&classes->known) >= TYPES_MAX)
			classes__clear(classes);
		class = map__put_id(&classes->known, self->type, fresh) ? fresh : NULL;
		if (!class)
			free(fresh);
	}
	return class;
}

const char *classes__block(struct classes *classes, const struct receiver *self)
{
	const struct pipeline_class *class = class_of(classes, self);

	return class && class->is_block ? class->name : NULL;
}

const struct pipeline_class *classes__find(struct classes *classes, const struct receiver *self)
{
	struct pipeline_class *class = class_of(classes, self);

	if (class && class->checks_left)
		ask_instance(classes->py, class, self->object);
	return class && class->preset && !class->checks_left ? class : NULL;
}

void classes__clear(struct classes *classes)
{
	map__clear(&classes->known, free);
}
