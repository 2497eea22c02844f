#include "torch/module.h"

#include <string.h>

#include "cpython/functions.h"

/* Dynamo's wrapper, and the module's own way in. One that is traced whole has another between. */
#define PLAIN_LAYERS 2

void module_state__take(struct module_state *state, const struct py_runtime *py, const char *name,
			uint64_t value)
{
	if (!strcmp(name, "_modules"))
		state->original = py_dict__get(py, value, "_orig_mod") ?: state->original;
	else if (!strcmp(name, MODULE_FORWARD))
		state->forward = value;
	else if (!strcmp(name, "_compiled_call_impl") &&
		 py__type_of(py, value) == py->function_type)
		state->compiled = value;
}

struct reading {
	const struct py_runtime *py;
	struct module_state state;
};

static bool take(const char *name, uint64_t value, void *context)
{
	struct reading *reading = context;

	module_state__take(&reading->state, reading->py, name, value);
	return true;
}

struct module_state module_state__read(const struct py_runtime *py, uint64_t module)
{
	struct reading reading = { py, { module } };

	py_object__for_each(py, module, take, &reading);
	if (reading.state.original != module)
		reading.state.compiled = reading.state.forward;
	return reading.state;
}

uint64_t module_state__top_function(const struct module_state *state, const struct py_runtime *py)
{
	uint64_t layers[PY_LAYERS_MAX];

	if (py_functions__layers(py, state->compiled, layers) != PLAIN_LAYERS ||
	    !py_functions__layers(py, py_object__lookup(py, state->original, MODULE_FORWARD),
				  layers))
		return 0;
	return layers[0];
}
