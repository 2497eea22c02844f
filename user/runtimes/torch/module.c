#include "runtimes/torch/module.h"

#include "cpython/functions.h"

#define CHILDREN "_modules"

/* Other libraries have a class of that name too. */
bool torch_module__is_class(const struct py_runtime *py, uint64_t type)
{
	return py_type__inherits(py, type, "Module") &&
	       py_object__lookup(py, type, "named_modules");
}

uint64_t torch_module__forward(const struct py_runtime *py, uint64_t type)
{
	const uint64_t method = py_object__lookup(py, type, MODULE_FORWARD);
	uint64_t layers[PY_LAYERS_MAX];
	const size_t count = py_functions__layers_of(py, method, MODULE_FORWARD, layers);

	return count ? py_function__code(py, layers[count - 1]) : 0;
}

bool torch_module__for_each_child(const struct py_runtime *py, uint64_t module, py_entry_fn *visit,
				  void *context)
{
	return py_dict__for_each(py, py_object__get(py, module, CHILDREN), visit, context);
}

uint64_t torch_module__original(const struct py_runtime *py, uint64_t object)
{
	return py_dict__get(py, py_object__get(py, object, CHILDREN), MODULE_ORIGINAL) ?: object;
}
