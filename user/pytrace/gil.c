#include "pytrace/gil.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/values.h"

#define TEXTS_MAX 1024
#define WAIT_NS_MIN NS_PER_MS /* shorter waits are many, and not worth reading names for */

struct thread_search {
	const struct py_runtime *py;
	uint64_t id;
	uint64_t thread; /* the threading.Thread */
};

static bool look_at_thread(uint64_t ident, uint64_t thread, void *context)
{
	struct thread_search *search = context;
	const struct py_runtime *py = search->py;
	uint64_t id;

	if (py_layout__has_data_stack(py->layout))
		ident = py_object__get(py, thread, "_native_id");
	if (py_int__read(py, ident, &id) && id == search->id)
		search->thread = thread;
	return !search->thread;
}

static void describe(const struct py_runtime *py, const struct gil_holder *holder, char *out,
		     size_t size)
{
	struct thread_search search = { py, holder->thread };
	struct py_function_name function;
	char name[PY_NAME_MAX];

	py_dict__for_each_pair(py, py_module__get(py, "threading", "_active"), look_at_thread,
			       &search);
	if (py_str__read(py, py_object__get(py, search.thread, "_name"), name, sizeof(name)))
		text__append(out, size, "thread %s", name);
	else if (py_layout__has_data_stack(py->layout))
		text__append(out, size, "thread %" PRIu64, (uint64_t)holder->thread);
	else
		text__append(out, size, "another thread");
	if (holder->is_collecting)
		text__append(out, size, " collecting garbage");
	if (py_code__qualname(py, holder->code, &function))
		text__append(out, size, " in %s", function.qualname);
}

void gil_holders__blame(struct gil_holders *holders, struct collector *collector,
			struct thread *thread, const struct gil_holder *holder, uint64_t ns)
{
	const char *kept;

	if (ns < WAIT_NS_MIN || !thread->stack.count || !holder->thread)
		return;
	kept = map__get(&holders->texts, holder, sizeof(*holder));
	if (!kept && map__count(&holders->texts) >= TEXTS_MAX)
		gil_holders__clear(holders);
	if (!kept) {
		char text[STATS_NAME_MAX] = "";

		process__begin_caching(holders->py->process);
		describe(holders->py, holder, text, sizeof(text));
		process__end_caching(holders->py->process);
		kept = requests__keep_holder(&collector->requests, text);
		if (kept)
			map__put(&holders->texts, holder, sizeof(*holder), (void *)kept);
	}
	evidence__add_holder(thread, kept, ns);
}

void gil_holders__clear(struct gil_holders *holders)
{
	map__clear(&holders->texts, NULL);
}
