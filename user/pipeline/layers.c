#include "pipeline/layers.h"

struct layers layers__of(const struct py_runtime *py, uint64_t callable, const struct rule *rule)
{
	struct layers layers;

	layers.count = py_functions__layers_of(py, callable, rule->function, layers.items);
	return layers;
}

uint64_t layers__innermost_code(const struct py_runtime *py, const struct layers *layers)
{
	return layers->count ? py_function__code(py, layers->items[layers->count - 1]) : 0;
}

/*
 * A stage includes its hooks, so the outermost is best. But one that takes only *args is mostly a
 * decorator that much else shares, and its end does not show whose call it was.
 */
size_t layers__to_watch(const struct py_runtime *py, const struct layers *layers)
{
	size_t i = 0;

	while (i + 1 < layers->count &&
	       !py_code__has_self(py, py_function__code(py, layers->items[i])))
		i++;
	return i;
}

uint64_t layers__code_to_watch(const struct py_runtime *py, const struct layers *layers)
{
	return layers->count ? py_function__code(py, layers->items[layers__to_watch(py, layers)])
			     : 0;
}
