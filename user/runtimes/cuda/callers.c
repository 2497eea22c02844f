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
const struct caller *callers__find_native(struct callers *callers, const struct cuda_event *event)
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
	return find_python(callers, event) ?: callers__find_native(callers, event);
}

/* A step that is to be named. */
struct question {
	const struct step *step;
	char *symbol; /* NULL if none covers it */
};

struct naming {
	struct question **first; /* those in one file, by address */
	size_t count;
};

static int by_place(const void *first, const void *second)
{
	const struct step *a = (*(struct question *const *)first)->step;
	const struct step *b = (*(struct question *const *)second)->step;

	return COMPARE((uintptr_t)a->binary, (uintptr_t)b->binary)
		       ?: COMPARE(a->address, b->address);
}

/* A return address may be the first byte after its function. */
static void try_symbol(const struct symbol *symbol, void *context)
{
	const struct naming *naming = context;
	size_t low = 0;

	if (symbol->type != STT_FUNC)
		return;
	for (size_t high = naming->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (naming->first[middle]->step->address <= symbol->address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < naming->count; low++) {
		struct question *question = naming->first[low];

		if (question->step->address - symbol->address > symbol->size)
			break;
		free(question->symbol);
		question->symbol = strdup(symbol->name);
	}
}

/* PyTorch has 200,000 symbols and hundreds of launchers, so each file is searched only once. */
static void search_files(struct question **sorted, size_t count)
{
	qsort((void *)sorted, count, sizeof(*sorted), by_place);
	for (size_t done = 0; done < count;) {
		const struct binary *binary = sorted[done]->step->binary;
		struct naming naming = { &sorted[done], 0 };

		for (; done < count && sorted[done]->step->binary == binary; done++)
			naming.count++;
		if (binary)
			symbols__for_each(binary, SYMBOLS_ALL, try_symbol, &naming);
	}
}

static void name_caller(struct native_caller *caller, const struct question *answers)
{
	char readable[SYMBOL_NAME_MAX] = "";
	const char *file = NULL;

	for (int i = 0; i < CUDA_CALLER_DEPTH && caller->steps[i].binary; i++) {
		const struct step *step = &caller->steps[i];
		const char *symbol = answers[i].symbol;

		file = step->binary->path;
		if (!symbol)
			snprintf(readable, sizeof(readable), "0x%" PRIx64, step->address);
		else if (!symbols__demangle(symbol, false, readable, sizeof(readable)))
			snprintf(readable, sizeof(readable), "%s", symbol);
		if (!cuda__is_own_code(step->binary->name, symbol ?: ""))
			break;
	}
	if (file)
		caller->caller = (struct caller){ strdup(readable), strdup(file), 0 };
}

void callers__name(struct callers *callers)
{
	struct native_caller **unnamed = callers->unnamed.items;
	const size_t count = callers->unnamed.count * CUDA_CALLER_DEPTH;
	struct question *questions = count ? calloc(count, sizeof(*questions)) : NULL;
	struct question **sorted = questions ? calloc(count, sizeof(*sorted)) : NULL;

	if (sorted) {
		for (size_t i = 0; i < count; i++) {
			questions[i].step =
				&unnamed[i / CUDA_CALLER_DEPTH]->steps[i % CUDA_CALLER_DEPTH];
			sorted[i] = &questions[i];
		}
		search_files(sorted, count);
		for (size_t i = 0; i < callers->unnamed.count; i++)
			name_caller(unnamed[i], &questions[i * CUDA_CALLER_DEPTH]);
		for (size_t i = 0; i < count; i++)
			free(questions[i].symbol);
		callers->unnamed.count = 0;
	}
	free((void *)sorted);
	free(questions);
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
