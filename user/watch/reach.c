#include "watch/reach.h"

#include <string.h>

#include "cpython/bytecode.h"
#include "cpython/functions.h"
#include "torch/module.h"

#define HELPERS_MAX 256

static uint64_t code_of(const struct py_runtime *py, uint64_t function)
{
	return py__field(py, function, py->layout->probe.function_code);
}

/* Whether calls of it change its code's count, and are then known by a rule of this kind. */
static bool can_watch(const struct stages *stages, uint64_t function, enum rule_kind kind)
{
	const struct py_runtime *py = stages->pipelines.py;
	const uint64_t code = code_of(py, function);
	const struct rule *rule;
	char name[PIPELINE_NAME_MAX];

	if (!py_code__counts_calls(py, code) ||
	    !py_str__read(py, py__field(py, function, py->layout->probe.function_name), name,
			  sizeof(name)))
		return false;
	rule = presets__rule(stages->pipelines.classes.presets, name);
	return rule && rule->kind == kind;
}

struct helper_search {
	const struct py_runtime *py;
	struct way_in *way;
	struct map followed; /* a set of code objects */
};

static void follow_code(struct helper_search *search, uint64_t code)
{
	if (map__count(&search->followed) < HELPERS_MAX && !map__get_id(&search->followed, code) &&
	    map__put_id(&search->followed, code, search))
		py_bytecode__names(search->py, code, PY_TO_THE_END, &search->way->nested);
}

/* Comprehensions and inner functions have frames of their own. */
static void follow_inner_code(struct helper_search *search, uint64_t code)
{
	const struct py_runtime *py = search->py;
	uint64_t constants[256];
	const size_t count = py_tuple__read(py, py__field(py, code, py->layout->code_consts), 0,
					    constants, ARRAY_SIZE(constants));

	for (size_t i = 0; i < count; i++) {
		if (py__type_of(py, constants[i]) == py->code_type)
			follow_code(search, constants[i]);
	}
}

static bool follow_if_named(const char *name, uint64_t value, void *context)
{
	struct helper_search *search = context;
	uint64_t layers[PY_LAYERS_MAX];
	size_t count;

	if (name[0] == '_' && name[1] == '_')
		return true;
	if (map__has_text(&search->way->direct, name) ||
	    map__has_text(&search->way->nested, name)) {
		count = py_functions__layers(search->py, value, layers);
		if (count) {
			follow_code(search, code_of(search->py, layers[count - 1]));
			follow_inner_code(search, code_of(search->py, layers[count - 1]));
		}
	}
	return true;
}

static void follow_helpers(struct helper_search *search, const uint64_t *mro, size_t classes,
			   uint64_t innermost)
{
	const struct py_runtime *py = search->py;
	size_t before;

	follow_inner_code(search, code_of(py, innermost));
	do {
		before = map__count(&search->followed);
		for (size_t i = 0; i < classes; i++)
			py_dict__for_each(py, py__field(py, mro[i], py->layout->type_dict),
					  follow_if_named, search);
		py_dict__for_each(py, py__field(py, innermost, py->layout->probe.function_globals),
				  follow_if_named, search);
	} while (map__count(&search->followed) > before);
}

/* Adds the layers of one class's method to the way, and returns the innermost. */
static uint64_t descend(struct way_in *way, const struct stages *stages, uint64_t method)
{
	const struct py_runtime *py = stages->pipelines.py;
	uint64_t layers[PY_LAYERS_MAX];
	const size_t count = py_functions__layers(py, method, layers);

	for (size_t i = 0; i < count; i++) {
		if (!way->code && can_watch(stages, layers[i], RULE_CALL)) {
			way->function = layers[i];
			way->code = code_of(py, layers[i]);
		}
		if (way->code)
			way->depth += py_code__frame_size(py, code_of(py, layers[i]));
	}
	return count ? layers[count - 1] : 0;
}

void way_in__read(struct way_in *way, const struct stages *stages, uint64_t type, const char *name)
{
	const struct py_runtime *py = stages->pipelines.py;
	struct helper_search search = { py, way, .followed = { NULL } };
	uint64_t mro[PY_MRO_MAX], innermost = 0;
	const size_t classes = py_type__mro(py, type, mro, ARRAY_SIZE(mro));

	for (size_t i = 0; i < classes; i++) {
		const uint64_t method =
			py_dict__get(py, py__field(py, mro[i], py->layout->type_dict), name);

		if (!method)
			continue;
		if (innermost)
			follow_code(&search, code_of(py, innermost));
		innermost = descend(way, stages, method);
		map__clear(&way->direct, NULL);
		py_bytecode__names(py, code_of(py, innermost), PY_TO_THE_END, &way->direct);
		if (!map__has_text(&way->direct, name)) /* else it calls a base class's */
			break;
	}
	follow_helpers(&search, mro, classes, innermost);
	map__clear(&search.followed, NULL);
}

void way_in__free(struct way_in *way)
{
	map__clear(&way->direct, NULL);
	map__clear(&way->nested, NULL);
}

const char *label__key_name(const struct label *label)
{
	const char *name = label->name + strlen(label->name);

	while (name > label->name && name[-1] != '.' && name[-1] != '/')
		name--;
	return name;
}

static uint64_t outermost_code(const struct stages *stages, const struct rule *rule,
			       uint64_t callable, const struct map *busy)
{
	const struct py_runtime *py = stages->pipelines.py;
	uint64_t layers[PY_LAYERS_MAX];
	const size_t count = py_functions__layers(py, callable, layers);

	for (size_t i = 0; i < count; i++) {
		const uint64_t code = code_of(py, layers[i]);

		if ((py_code__has_self(py, code) || i + 1 == count) &&
		    can_watch(stages, layers[i], rule->kind) && !map__get_id(busy, code))
			return code;
	}
	return 0;
}

static uint64_t module_code(const struct stages *stages, const struct rule *rule, uint64_t module,
			    const struct map *busy)
{
	const struct py_runtime *py = stages->pipelines.py;
	const struct module_state state = module_state__read(py, module);
	const uint64_t type = py__type_of(py, module);
	const uint64_t top = module_state__top_function(&state, py);
	const uint64_t forward = state.compiled ? 0 : py_object__lookup(py, type, MODULE_FORWARD);

	/* That is mostly what was watched before it was compiled, so no call is missed over it. */
	if (top && can_watch(stages, top, rule->kind) && !map__get_id(busy, code_of(py, top)))
		return code_of(py, top);
	if (!forward)
		return outermost_code(stages, rule, py_object__lookup(py, type, MODULE_CALL), busy);
	return outermost_code(stages, rule, state.forward, busy)
		       ?: outermost_code(stages, rule, forward, busy);
}

uint64_t stage_code__find(const struct stages *stages, const struct rule *rule, uint64_t object,
			  const struct map *busy)
{
	const struct py_runtime *py = stages->pipelines.py;

	if (rule->kind == RULE_PIPELINE_METHOD)
		return outermost_code(stages, rule, stages__own_function(stages, object, rule),
				      busy);
	if (rule->kind == RULE_CALL && !rule->is_named)
		return module_code(stages, rule, object, busy);
	object = module_state__read(py, object).original;
	return outermost_code(stages, rule, py_object__get(py, object, rule->function), busy)
		       ?: outermost_code(
				  stages, rule,
				  py_object__lookup(py, py__type_of(py, object), rule->function),
				  busy);
}
