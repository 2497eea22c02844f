#include "runtimes/cuda/callers.h"

#include <inttypes.h>
#include <string.h>

#include "cpython/code.h"
#include "cpython/lines.h"
#include "runtimes/cuda/entry_points.h"
#include "target/maps.h"
#include "target/symbols.h"

#define CALLERS_MAX 16384
#define FILES_MAX 64
#define RECHECK_NS (5 * NS_PER_MS)

struct native_caller {
	struct caller caller;
	/* Return addresses, innermost first, in their files' terms. */
	struct step {
		struct binary *binary;
		uint64_t address;
	} steps[CUDA_CALLER_DEPTH];
};

struct code_range {
	struct mapping mapping; /* owns its path */
	struct binary *binary;	/* once it is needed */
	bool opened;
};

static void *remember(struct callers *callers, const void *key, size_t key_size, size_t size)
{
	if (map__count(&callers->known) >= CALLERS_MAX)
		return NULL;
	return map__add(&callers->known, key, key_size, size);
}

/* --- Python --- */

static void read_python_caller(const struct py_runtime *py, const struct py_place *place,
			       struct caller *caller)
{
	struct py_function_name name;
	char file[PY_NAME_MAX];

	if (!py_code__qualname(py, place->code, &name) ||
	    !py_code__file(py, place->code, file, sizeof(file)) ||
	    py_code__stamp(py, place->code) != place->stamp)
		return;
	caller->function = strdup(name.qualname);
	caller->file = strdup(file);
	caller->line = py_code__line(py, place->code, place->position);
}

/* What a user can change is the line that called into PyTorch. */
static const struct caller *find_python(struct callers *callers, const struct cuda_event *event)
{
	const struct caller *innermost = NULL;

	for (int i = 0; i < CUDA_CALLER_DEPTH && event->frames[i].code; i++) {
		const struct py_place *place = &event->frames[i];
		struct caller *caller = map__get(&callers->known, place, sizeof(*place));

		if (!caller && (caller = remember(callers, place, sizeof(*place), sizeof(*caller))))
			read_python_caller(callers->py, place, caller);
		if (!caller || !caller->file) {
			if (!innermost) /* else it is where C entered Python */
				return NULL;
		} else if (!strstr(caller->file, "-packages/torch/") && caller->line) {
			return caller;
		}
		innermost = innermost ?: caller;
	}
	return innermost;
}

/* --- Native code --- */

/* The file is kept open, since the process may be gone by the time its symbols are searched. */
static struct binary *file_of(struct callers *callers, const struct mapping *mapping)
{
	struct binary *binary =
		binary__open(mapping__open(mapping, callers->py->process), mapping->path);
	struct binary **slot;

	array__for_each(file, &callers->files) {
		if (binary && binary__same_file(&binary->status, &(*file)->status)) {
			binary__put(binary);
			return *file;
		}
	}
	slot = binary && callers->files.count < FILES_MAX ? array__add(&callers->files) : NULL;
	if (slot)
		return *slot = binary;
	binary__put(binary);
	return NULL;
}

static void add_range(const struct mapping *mapping, void *context)
{
	struct callers *callers = context;
	char *path = strdup(mapping->path);
	struct code_range *range = path ? array__add(&callers->ranges) : NULL;

	if (!range) {
		free(path);
		return;
	}
	range->mapping = *mapping;
	range->mapping.path = path;
}

static void forget_ranges(struct callers *callers)
{
	array__for_each(range, &callers->ranges)
		free((char *)range->mapping.path);
	callers->ranges.count = 0;
}

/* The ranges of a process that has ended are kept, for its last events. */
static void update_ranges(struct callers *callers, uint64_t now_ns)
{
	const struct process *process = callers->py->process;
	uint64_t stamp;

	if (now_ns < callers->checked_ns + RECHECK_NS)
		return;
	callers->checked_ns = now_ns;
	stamp = process__code_stamp(process);
	if (!stamp || stamp == callers->code_stamp)
		return;
	callers->code_stamp = stamp;
	forget_ranges(callers);
	maps__for_each(process, add_range, callers);
}

static bool locate(struct callers *callers, uint64_t address, struct step *step)
{
	uint64_t bias;

	array__for_each(range, &callers->ranges) {
		const struct mapping *mapping = &range->mapping;

		if (address < mapping->start || address >= mapping->end)
			continue;
		if (!range->opened)
			range->binary = file_of(callers, mapping);
		range->opened = true;
		if (!range->binary ||
		    !binary__bias(range->binary, mapping->start, mapping->offset, &bias))
			return false;
		*step = (struct step){ range->binary, address - bias };
		return true;
	}
	return false;
}

/* The chain ends at the first word that is not in code, so that stray ones make no new caller. */
static const struct caller *find_native(struct callers *callers, const struct cuda_event *event)
{
	struct step steps[CUDA_CALLER_DEPTH] = { 0 };
	struct native_caller *caller, **slot;
	int depth = 0;

	update_ranges(callers, event->call.head.time_ns);
	while (depth < CUDA_CALLER_DEPTH && locate(callers, event->returns[depth], &steps[depth]))
		depth++;
	caller = map__get(&callers->known, steps, sizeof(steps));
	if (caller)
		return &caller->caller;
	caller = remember(callers, steps, sizeof(steps), sizeof(*caller));
	slot = caller ? array__add(&callers->unnamed) : NULL;
	if (!slot)
		return NULL;
	memcpy(caller->steps, steps, sizeof(steps));
	*slot = caller;
	return &caller->caller;
}

const struct caller *callers__find(struct callers *callers, const struct cuda_event *event)
{
	return find_python(callers, event) ?: find_native(callers, event);
}

struct naming {
	uint64_t address;
	char name[SYMBOL_NAME_MAX];
};

/* A return address may be the first byte after its function. */
static void try_symbol(const struct symbol *symbol, void *context)
{
	struct naming *naming = context;

	if (symbol->type == STT_FUNC && naming->address - 1 - symbol->address < symbol->size)
		snprintf(naming->name, sizeof(naming->name), "%s", symbol->name);
}

static void name_caller(struct native_caller *caller)
{
	char readable[SYMBOL_NAME_MAX] = "";
	const char *file = NULL;

	for (const struct step *step = caller->steps;
	     step < caller->steps + CUDA_CALLER_DEPTH && step->binary; step++) {
		struct naming naming = { step->address, .name = "" };

		file = step->binary->path;
		symbols__for_each(step->binary, SYMBOLS_ALL, try_symbol, &naming);
		if (!naming.name[0])
			snprintf(readable, sizeof(readable), "0x%" PRIx64, step->address);
		else if (!symbols__demangle(naming.name, false, readable, sizeof(readable)))
			memcpy(readable, naming.name, sizeof(readable));
		if (!cuda__is_own_code(step->binary->name, naming.name))
			break;
	}
	if (file)
		caller->caller = (struct caller){ strdup(readable), strdup(file), 0 };
}

void callers__name(struct callers *callers)
{
	while (callers->unnamed.count)
		name_caller(callers->unnamed.items[--callers->unnamed.count]);
}

static void free_caller(void *value)
{
	struct caller *caller = value;

	free(caller->function);
	free(caller->file);
	free(caller);
}

void callers__free(struct callers *callers)
{
	map__clear(&callers->known, free_caller);
	array__free(&callers->unnamed);
	array__for_each(file, &callers->files)
		binary__put(*file);
	array__free(&callers->files);
	forget_ranges(callers);
	array__free(&callers->ranges);
}
