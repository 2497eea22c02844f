#include "python/classes.h"

#include <string.h>

#include "base/array.h"
#include "presets/pattern.h"

#define TYPES_MAX 16384
#define DOUBTS_MAX 16

/* A stronger one wins: two frameworks have a class of one name, and one's `components` is code. */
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
	char name[PIPELINE_NAME_MAX];
	uint64_t mro[PY_MRO_MAX];
	const size_t count = py_type__mro(py, type, mro, ARRAY_SIZE(mro));

	for (size_t i = 0; i < count; i++) {
		if (py_type__name(py, mro[i], name, sizeof(name)) && globs__match(bases, name))
			return true;
	}
	return false;
}

static enum claim claim_of(const struct py_runtime *py, const struct preset *preset, uint64_t type,
			   uint64_t *hallmark)
{
	const bool possible =
		preset->hallmark && py_object__lookup(py, type, preset->request_function);

	*hallmark = possible ? py_object__lookup(py, type, preset->hallmark) : 0;
	if (py__is(py, *hallmark, PY_TYPE_DICT))
		return CLAIM_DECLARES;
	if (inherits(py, type, preset->base_classes))
		return CLAIM_INHERITS;
	return *hallmark ? CLAIM_RESEMBLES : possible ? CLAIM_POSSIBLE : CLAIM_NONE;
}

static struct pipeline_class *read_class(const struct classes *classes, const struct receiver *self)
{
	const struct py_runtime *py = classes->py;
	struct pipeline_class best = { .version = self->type_version }, *class;
	enum claim strongest = CLAIM_NONE;
	char name[PIPELINE_NAME_MAX] = "";
	uint64_t hallmark;

	if (!py_type__mro(py, self->type, &hallmark, 1))
		return NULL;
	for (const struct preset *const *preset = classes->presets; *preset; preset++) {
		const enum claim claim = claim_of(py, *preset, self->type, &hallmark);

		if (claim <= strongest)
			continue;
		strongest = claim;
		best.preset = *preset;
		best.hallmark = hallmark;
	}
	if (strongest && !py_type__name(py, self->type, name, sizeof(name)))
		strcpy(name, "?");
	best.doubts = strongest == CLAIM_POSSIBLE ? DOUBTS_MAX : 0;
	class = malloc(sizeof(*class) + strlen(name) + 1);
	if (class) {
		*class = best;
		memcpy(class->name, name, strlen(name) + 1);
	}
	return class;
}

static void ask_instance(const struct py_runtime *py, struct pipeline_class *class, uint64_t object)
{
	if (py_object__get(py, object, class->preset->hallmark))
		class->doubts = 0;
	else if (!--class->doubts)
		class->preset = NULL;
}

const struct pipeline_class *classes__find(struct classes *classes, const struct receiver *self)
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
	if (class && class->doubts)
		ask_instance(classes->py, class, self->object);
	return class && class->preset && !class->doubts ? class : NULL;
}

void classes__clear(struct classes *classes)
{
	map__clear(&classes->known, free);
}
