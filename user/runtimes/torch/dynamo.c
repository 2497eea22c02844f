#include "runtimes/torch/dynamo.h"

#include <string.h>

#include "base/literals.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/values.h"

#define CONVERT_FRAME "torch._dynamo.convert_frame"
/* MagiCompiler calls torch.compile only within a model's first call, too late to arm a watchpoint.
 */
#define MAGI_MODULE "magi_compiler"
#define RECORDS_MAX 256

bool dynamo__is_compiler(const struct py_function_name *name)
{
	return !strcmp(name->qualname, DYNAMO_COMPILER) && !strcmp(name->module, CONVERT_FRAME);
}

void dynamo__find(struct dynamo *dynamo, const struct py_runtime *py, uint64_t module)
{
	struct py_function_name name;

	dynamo->backends = dynamo->backends ?: py_object__get(py, module, "cached_backends");
	if (dynamo->backends && !dynamo->compiler)
		dynamo->compiler = py_functions__resolve(py, CONVERT_FRAME, DYNAMO_COMPILER, &name);
	dynamo->is_expected =
		dynamo->is_expected || py_dict__get(py, py_heap__modules(py), MAGI_MODULE);
}

struct backend_search {
	const struct py_runtime *py;
	bool found;
};

/* torch.compiler.disable, which libraries use whether or not anything is compiled, adds None. */
static bool find_backend(uint64_t id, uint64_t backend, void *context)
{
	struct backend_search *search = context;

	search->found = !py__has_type(search->py, backend, "NoneType") &&
			!py__has_type(search->py, backend, "bool");
	return !search->found;
}

bool dynamo__poll(struct dynamo *dynamo, const struct py_runtime *py)
{
	struct backend_search search = { py, false };
	uint64_t count;

	if (dynamo->in_use || !dynamo->compiler)
		return false;
	count = py__field(py, dynamo->backends, py->layout->dict_used);
	if (count != dynamo->backends_counted &&
	    py_dict__for_each_pair(py, dynamo->backends, find_backend, &search))
		dynamo->backends_counted = count;
	dynamo->in_use = search.found || dynamo->seen || dynamo->is_expected;
	return dynamo->in_use;
}

bool dynamo__has_compiled(const struct py_runtime *py)
{
	uint64_t frames;
	bool known;

	process__begin_caching(py->process);
	known = py_int__read(py, py_module__get(py, CONVERT_FRAME, "FRAME_COUNTER"), &frames);
	process__end_caching(py->process);
	return !known || frames;
}

static uint64_t time_in(const struct py_runtime *py, uint64_t record, const char *name)
{
	uint64_t us;

	return py_int__read(py, py_object__get(py, record, name), &us) ? 1000 * us : 0;
}

static bool read_line(const struct py_runtime *py, uint64_t record, const char *name,
		      char out[DYNAMO_REASON_MAX])
{
	const uint64_t text = py_object__get(py, record, name);

	if (!py__is(py, text, PY_TYPE_STR) ||
	    !py_str__read_beginning(py, text, out, DYNAMO_REASON_MAX))
		out[0] = '\0';
	out[strcspn(out, "\n")] = '\0';
	return out[0];
}

static bool read_record(const struct py_runtime *py, uint64_t object, struct dynamo_record *record)
{
	char id[DYNAMO_REASON_MAX];
	const char *attempt = read_line(py, object, "compile_id", id) ? strrchr(id, '/') : NULL;

	record->recompile = attempt && attempt[1] != '0';
	record->failed = read_line(py, object, "fail_type", record->reason);
	if (!record->failed)
		read_line(py, object, "recompile_reason", record->reason);
	else if (read_line(py, object, "fail_reason", id))
		memcpy(record->reason, id, sizeof(id));
	literals__hide(record->reason);
	return attempt;
}

bool dynamo__recall(struct dynamo *dynamo, const struct py_runtime *py, uint64_t from_ns,
		    uint64_t until_ns, struct dynamo_record *record)
{
	struct py_objects records;
	uint64_t first = 0;

	dynamo->utils = dynamo->utils ?: py_dict__get(py, py_heap__modules(py), DYNAMO_UTILS);
	records = py_sequence__items(py, py_object__get(py, dynamo->utils, "_compilation_metrics"));
	/* Dynamo keeps its records in the order in which the compiles ended. */
	for (size_t i = records.count; i-- && records.count - i <= RECORDS_MAX;) {
		const uint64_t begin_ns = time_in(py, records.items[i], "start_time_us");

		if (time_in(py, records.items[i], "end_time_us") < from_ns)
			break;
		if (begin_ns >= from_ns && begin_ns < until_ns) {
			first = records.items[i];
			until_ns = begin_ns;
		}
	}
	array__free(&records);
	return first && read_record(py, first, record);
}
