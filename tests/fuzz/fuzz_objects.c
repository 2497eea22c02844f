/* The readers of CPython's objects, on an interpreter of any version with some words changed. */
#include "fake_python.h"

#include <string.h>

#include "cpython/bytecode.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/lines.h"
#include "cpython/stacks.h"
#include "inspect/inspector.h"
#include "runtimes/torch/dynamo.h"
#include "runtimes/torch/module.h"

#define DAMAGE_MAX 24
/* Each is a system call. So many of them, for a few hundred objects, are a hang. */
#define READS_MAX 400000

struct findings {
	const struct py_runtime *py;
	size_t threads, frames, selves, objects, functions;
};

static void require_name(const char *name)
{
	require(strnlen(name, PY_NAME_MAX) < PY_NAME_MAX);
	require(fake_process.reads < READS_MAX);
}

static bool check_entry(const char *key, uint64_t value, void *context)
{
	require_name(key);
	require(value);
	return true;
}

static void read_object(const struct py_runtime *py, uint64_t object, struct input *input)
{
	const size_t size = 1 + input__choice(input, PY_NAME_MAX);
	char *text = malloc(size); /* so that ASan knows where it ends */
	uint64_t layers[PY_LAYERS_MAX];

	require(text);
	if (py_str__read(py, object, text, size))
		require(strnlen(text, size) < size);
	if (py_str__read_beginning(py, object, text, size))
		require(strnlen(text, size) < size);
	if (py_type__name(py, object, text, size))
		require(strnlen(text, size) < size);
	free(text);
	py_dict__for_each(py, object, check_entry, NULL);
	py_object__for_each(py, object, check_entry, NULL);
	py_object__lookup(py, object, "forward");
	require(py_functions__layers(py, object, layers) <= PY_LAYERS_MAX);
}

/* Where Dynamo's records should be, any object may. */
static void read_as_dynamos(const struct py_runtime *py, uint64_t object)
{
	struct inspector inspector = { py, true, UINT64_MAX, 1 << 20, .failures = object };
	struct py_objects items = py_sequence__items(py, object);
	struct cache_entries entries = cache_entries__find(&inspector, object, &items);
	json_t *graph = graph__describe(&inspector, object, NULL);
	json_t *text = inspector__str(&inspector, object);

	require(!json_is_null(text));
	guards__describe(&inspector, object, "0/0", graph);
	dynamo__recall(&(struct dynamo){ .utils = object }, py, 0, UINT64_MAX,
		       &(struct dynamo_record){ false });
	torch_module__original(py, object);
	torch_module__forward(py, py__type_of(py, object));
	torch_module__for_each_child(py, object, check_entry, NULL);
	py_functions__innermost(py, object);
	py_int__read(py, object, &(uint64_t){ 0 });
	py_code__last_line(py, object);
	free(py_code__free_names(py, object).items);
	json_decref(text);
	json_decref(graph);
	array__free(&entries);
	array__free(&items);
}

static void read_code(const struct py_runtime *py, uint64_t code, int32_t position)
{
	struct py_function_name name;
	struct map names = { NULL };
	struct py_bytes handlers;

	if (py_code__qualname(py, code, &name))
		require_name(name.qualname);
	if (py_code__file(py, code, name.module, sizeof(name.module)))
		require_name(name.module);
	if (py_code__handlers(py, code, &handlers))
		py_handlers__cover(&handlers, position);
	free(handlers.bytes);
	require(!py_code__line(py, code, position) || position >= 0);
	py_code__stamp(py, code);
	py_code__counts_calls(py, code);
	py_code__frame_size(py, code);
	if (py_layout__has_data_stack(py->layout))
		py_bytecode__names(py, code, position, &names);
	map__clear(&names, NULL);
}

static void check_stack(const struct py_stack *stack, void *context)
{
	struct findings *findings = context;

	require(stack->whole || !stack->frames.count);
	findings->threads++;
	array__for_each(frame, &stack->frames) {
		findings->frames++;
		findings->selves += py_frame__self(findings->py, frame) != 0;
	}
}

static void count_object(uint64_t object, uint64_t type, void *findings)
{
	((struct findings *)findings)->objects++;
}

static bool look_inside(const char *module, void *context)
{
	require_name(module);
	return true;
}

static void check_function(const struct py_function_name *name, uint64_t code, void *findings)
{
	require_name(name->module);
	require_name(name->qualname);
	((struct findings *)findings)->functions++;
}

static struct findings walk(const struct py_runtime *py)
{
	struct findings findings = { py };
	struct py_function_name name;

	py_stacks__for_each(py, check_stack, &findings);
	py_stacks__gil_holder(py);
	py_heap__is_ending(py);
	py_heap__for_each(py, count_object, &findings);
	py_functions__search(
		py, &(struct py_function_search){ look_inside, check_function, &findings });
	if (py_functions__resolve(py, "__main__", "Painter.__call__", &name))
		check_function(&name, 0, &findings);
	return findings;
}

/* Unless the readers find all that is there, the damage would not be where they look. */
static void require_all_found(const struct fake_python *python, const struct findings *findings)
{
	const struct py_runtime *py = &python->py;
	const uint64_t call = python->codes[FUNCTION_CALL];
	struct py_function_name name;
	struct map names = { NULL };

	require(findings->threads == FAKE_THREADS && findings->frames == 6);
	require(findings->selves == findings->frames);
	require(findings->objects > FUNCTIONS && findings->functions > FUNCTIONS);
	require(py_functions__resolve(py, "__main__", "Painter.__call__", &name) == call);
	require(!strcmp(name.module, "__main__") && !strcmp(name.qualname, "Painter.__call__"));
	require(py_functions__resolve(py, "__main__", "work", &name));
	require(py_code__qualname(py, python->codes[FUNCTION_GENERATOR], &name));
	require(!strcmp(name.qualname, "générer"));
	require(py_object__get(py, python->instances[CLASS_PIPELINE], "vae") ==
		python->instances[CLASS_VAE]);
	require(py_code__line(py, call, 2) == FAKE_FIRST_LINE + 2);
	if (!py_layout__has_data_stack(py->layout))
		return;
	require(py_stacks__gil_holder(py));
	require(py_bytecode__names(py, call, 2, &names) && map__count(&names) == 4);
	map__clear(&names, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const enum fake_function calls[] = { FUNCTION_SCRIPT, FUNCTION_WRAPPER,
						    FUNCTION_CALL, FUNCTION_HELPER,
						    FUNCTION_DECODE };
	struct input input = { bytes, size };
	struct fake_python *python = fake_python__start(&input);
	const size_t damage = input__choice(&input, DAMAGE_MAX);
	struct map qualnames = { NULL };
	struct findings findings;

	python->py.qualnames = &qualnames;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		fake_python__call(python, 0, calls[i]);
	fake_python__call(python, 1, FUNCTION_WORK);
	for (size_t i = 0; i < damage; i++)
		fake_python__damage(python, &input);
	findings = walk(&python->py);
	if (!damage)
		require_all_found(python, &findings);
	for (int i = 0; i < FUNCTIONS; i++)
		read_code(&python->py, python->codes[i], (int32_t)input__number(&input));
	for (int i = 0; i < CLASSES; i++)
		read_object(&python->py, python->instances[i], &input);
	for (int i = 0; i < 4; i++) {
		read_object(&python->py, fake_python__value(python, &input), &input);
		read_as_dynamos(&python->py, fake_python__value(python, &input));
		read_code(&python->py, fake_python__value(python, &input), PY_TO_THE_END);
	}
	require(fake_process.reads < READS_MAX);
	map__clear(&qualnames, free);
	return 0;
}
