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

/* A class and its bases. Many names are looked for among theirs, so those are read once. */
struct lineage {
	const struct py_runtime *py;
	size_t count;
	uint64_t types[PY_MRO_MAX];
	char names[PY_MRO_MAX][PIPELINE_NAME_MAX];
};

static void read_lineage(struct lineage *lineage, const struct py_runtime *py, uint64_t type)
{
	lineage->py = py;
	lineage->count = py_type__mro(py, type, lineage->types, PY_MRO_MAX);
	for (size_t i = 0; i < lineage->count; i++) {
		if (!py_type__name(py, lineage->types[i], lineage->names[i], PIPELINE_NAME_MAX))
			strcpy(lineage->names[i], "?");
	}
}

static bool is_in_package(const struct py_runtime *py, uint64_t type, const char *package,
			  size_t length)
{
	char module[PY_NAME_MAX];

	return py_str__read(py, py_object__lookup(py, type, "__module__"), module,
			    sizeof(module)) &&
	       !strncmp(module, package, length) && (!module[length] || module[length] == '.');
}

/* `base` is CLASS or PACKAGE.CLASS. */
static bool has_base(const struct lineage *lineage, const char *base)
{
	const char *dot = strrchr(base, '.');

	for (size_t i = 0; i < lineage->count; i++) {
		if (!strcmp(lineage->names[i], dot ? dot + 1 : base) &&
		    (!dot || is_in_package(lineage->py, lineage->types[i], base, dot - base)))
			return true;
	}
	return false;
}

static bool inherits(const struct lineage *lineage, const char *const *bases)
{
	while (*bases && !has_base(lineage, *bases))
		bases++;
	return *bases;
}

static bool resumes(const struct py_runtime *py, uint64_t type, const char *method)
{
	uint64_t layers[PY_LAYERS_MAX];
	const size_t count =
		py_functions__layers_of(py, py_object__lookup(py, type, method), method, layers);

	return count &&
	       py_code__flags(py, py_function__code(py, layers[count - 1])) & PY_CO_RESUMABLE;
}

/* The first whole that the class has a function for, or NULL. */
static const struct rule *find_request(const struct py_runtime *py, const struct preset *preset,
				       uint64_t type)
{
	array__for_each(rule, &preset->rules) {
		if (rule__is_whole(rule) && py_object__lookup(py, type, rule->function))
			return rule;
	}
	return NULL;
}

static enum claim claim_of(const struct lineage *lineage, const struct preset *preset,
			   uint64_t *marker)
{
	const uint64_t type = lineage->types[0];
	const bool possible = preset->marker[0] && find_request(lineage->py, preset, type);

	*marker = possible ? py_object__lookup(lineage->py, type, preset->marker[0]) : 0;
	if (py__is(lineage->py, *marker, PY_TYPE_DICT))
		return CLAIM_DECLARES;
	if (inherits(lineage, preset->base_classes))
		return CLAIM_INHERITS;
	return *marker ? CLAIM_RESEMBLES : possible ? CLAIM_POSSIBLE : CLAIM_NONE;
}

static void add_rules(struct pipeline_class *class, const struct lineage *lineage,
		      const struct preset *preset)
{
	size_t count = 0;

	while (count < CLASS_RULES_MAX && class->rules[count])
		count++;
	array__for_each(rule, &preset->rules) {
		if (count < CLASS_RULES_MAX && rule->kind == RULE_CLASS_METHOD &&
		    has_base(lineage, rule->attribute))
			class->rules[count++] = rule;
	}
}

/* A class that lacks every whole keeps the first, whose calls then never come. */
static void choose_request(const struct classes *classes, struct pipeline_class *class,
			   const char *name)
{
	const struct preset *preset = class->preset;

	class->request = find_request(classes->py, preset, class->type);
	if (!class->request && preset->request->is_named)
		stats__note(classes->stats, "%s has no %s, which the preset %s takes for a request",
			    name, preset->request->function, preset->name);
	class->request = class->request ?: preset->request;
	class->resumes = resumes(classes->py, class->type, class->request->function);
}

static struct pipeline_class *read_class(const struct classes *classes, const struct receiver *self)
{
	struct pipeline_class best = { .type = self->type, .version = self->type_version }, *class;
	enum claim strongest = CLAIM_NONE;
	struct lineage lineage;
	const char *name = lineage.names[0];
	uint64_t marker;

	read_lineage(&lineage, classes->py, self->type);
	if (!lineage.count)
		return NULL;
	array__for_each(preset, &classes->presets->list) {
		const enum claim claim = claim_of(&lineage, *preset, &marker);

		best.is_block |= inherits(&lineage, (*preset)->block_classes);
		add_rules(&best, &lineage, *preset);
		if (claim <= strongest)
			continue;
		strongest = claim;
		best.preset = *preset;
		best.marker = marker;
	}
	if (strongest)
		choose_request(classes, &best, name);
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

bool classes__match(struct classes *classes, const struct receiver *self, const struct rule *rule)
{
	const struct pipeline_class *class = class_of(classes, self);

	for (size_t i = 0; class && i < CLASS_RULES_MAX; i++) {
		if (class->rules[i] == rule)
			return true;
	}
	return false;
}

bool classes__wants_argument(struct classes *classes, const struct receiver *self)
{
	const struct pipeline_class *class = class_of(classes, self);

	for (size_t i = 0; class && i < CLASS_RULES_MAX && class->rules[i]; i++) {
		const struct rule *rule = class->rules[i];

		if (!rule->is_named && (rule->size || rule->is_token || rule->next_row))
			return true;
	}
	return class && class->preset && !class->request->is_named && class->request->size;
}

void classes__for_each_match(const struct classes *classes, const struct preset *preset,
			     void (*visit)(uint64_t type, const struct rule *rule, void *context),
			     void *context)
{
	map__for_each(const struct pipeline_class, class, &classes->known) {
		for (size_t i = 0; i < CLASS_RULES_MAX && class->rules[i]; i++) {
			if (class->rules[i]->preset == preset || rule__is_model(class->rules[i]))
				visit(class->type, class->rules[i], context);
		}
	}
}

void classes__clear(struct classes *classes)
{
	map__clear(&classes->known, free);
}
