#include "pytrace/gil.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/values.h"

#define TEXTS_MAX 1024
#define NAMES_MAX 4096
#define NAME_MAX_BYTES 64
#define TEND_NS_MIN (20 * NS_PER_MS)
#define EFFORT_PART 200		 /* of a processor, which reading names may take */
#define CREDIT_NS (5 * NS_PER_S) /* how much of that part may be saved up */
#define WAIT_NS_MIN NS_PER_MS	 /* shorter waits are many, and not worth reading names for */

static bool read_name(uint64_t ident, uint64_t thread, void *context)
{
	struct gil_holders *holders = context;
	const struct py_runtime *py = holders->py;
	char name[NAME_MAX_BYTES], *kept;
	uint64_t id;

	if (py_layout__has_data_stack(py->layout))
		ident = py_object__get(py, thread, "_native_id");
	if (!py_int__read(py, ident, &id) ||
	    !py_str__read_beginning(py, py_object__get(py, thread, "_name"), name, sizeof(name)))
		return true;
	kept = map__get_id(&holders->names, id) ?: map__add_id(&holders->names, id, sizeof(name));
	if (kept)
		memcpy(kept, name, sizeof(name));
	return true;
}

/* A dict's entries are added at the end, so these two counts change with its keys. */
static uint64_t stamp_of(const struct py_runtime *py, uint64_t dict)
{
	const uint64_t keys = py__field(py, dict, py->layout->probe.dict_keys);

	return py__field(py, keys, py->layout->probe.keys_entries_used) << 32 |
	       py__field(py, dict, py->layout->dict_used);
}

static void read_names(struct gil_holders *holders)
{
	const struct py_runtime *py = holders->py;
	uint64_t stamp;

	process__begin_caching(py->process);
	holders->threads = holders->threads ?: py_module__get(py, "threading", "_active");
	stamp = stamp_of(py, holders->threads);
	if (map__count(&holders->names) > NAMES_MAX)
		map__clear(&holders->names, free);
	if (stamp != holders->stamp)
		py_dict__for_each_pair(py, holders->threads, read_name, holders);
	process__end_caching(py->process);
	holders->stamp = stamp;
}

void gil_holders__tend(struct gil_holders *holders)
{
	const uint64_t now_ns = clock__now();
	uint64_t effort_ns;

	if (now_ns < holders->due_ns || !holders->py->address)
		return;
	effort_ns = clock__effort();
	read_names(holders);
	holders->paid_ns = MAX(holders->paid_ns, since(CREDIT_NS, now_ns)) +
			   (clock__effort() - effort_ns) * EFFORT_PART;
	holders->due_ns =
		MAX(holders->paid_ns, now_ns + (holders->threads ? TEND_NS_MIN : NS_PER_S));
}

static void describe(const struct gil_holders *holders, const struct gil_holder *holder, char *out,
		     size_t size)
{
	const struct py_runtime *py = holders->py;
	const char *name = map__get_id(&holders->names, holder->thread);
	struct py_function_name function;

	if (name)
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
		map__clear(&holders->texts, NULL);
	if (!kept) {
		char text[STATS_NAME_MAX] = "";

		if (!map__get_id(&holders->names, holder->thread))
			read_names(holders);
		describe(holders, holder, text, sizeof(text));
		kept = requests__keep_holder(&collector->requests, text);
		if (kept)
			map__put(&holders->texts, holder, sizeof(*holder), (void *)kept);
	}
	evidence__add_holder(thread, kept, ns);
}

void gil_holders__clear(struct gil_holders *holders)
{
	map__clear(&holders->texts, NULL);
	map__clear(&holders->names, free);
	holders->threads = holders->stamp = 0;
}
