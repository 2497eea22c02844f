#include "trace/callers.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cpython/code.h"
#include "cpython/lines.h"
#include "presets/cuda.h"
#include "target/maps.h"
#include "target/symbols.h"

#define CALLERS_MAX 16384
#define FILES_MAX 64

struct native_caller {
	struct caller caller;
	/* Return addresses, innermost first, in their files' terms. */
	struct step {
		struct binary *binary;
		uint64_t address;
	} steps[CUDA_CALLER_DEPTH];
};

static void *remember(struct callers *callers, const void *key, size_t key_size, size_t size)
{
	void *caller = map__count(&callers->known) < CALLERS_MAX ? calloc(1, size) : NULL;

	if (caller && map__put(&callers->known, key, key_size, caller))
		return caller;
	free(caller);
	return NULL;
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

struct locating {
	struct callers *callers;
	const __u64 *returns;
	struct step *steps;
};

/* Kept open, since the process may be gone by the time its symbols are searched. */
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

static void locate(const struct mapping *mapping, void *context)
{
	const struct locating *locating = context;
	struct binary *binary = NULL;
	uint64_t bias;

	for (int i = 0; i < CUDA_CALLER_DEPTH; i++) {
		const uint64_t address = locating->returns[i];

		if (address < mapping->start || address >= mapping->end)
			continue;
		binary = binary ?: file_of(locating->callers, mapping);
		if (binary && binary__bias(binary, mapping->start, mapping->offset, &bias))
			locating->steps[i] = (struct step){ binary, address - bias };
	}
}

static const struct caller *find_native(struct callers *callers, const struct cuda_event *event)
{
	uint64_t key[CUDA_CALLER_DEPTH + 1] = { event->call.head.image };
	struct native_caller *caller, **slot;

	memcpy(key + 1, event->returns, sizeof(event->returns));
	caller = map__get(&callers->known, key, sizeof(key));
	if (caller)
		return &caller->caller;
	caller = remember(callers, key, sizeof(key), sizeof(*caller));
	slot = caller ? array__add(&callers->unnamed) : NULL;
	if (!slot)
		return NULL;
	*slot = caller;
	maps__for_each(callers->py->process, locate,
		       &(struct locating){ callers, event->returns, caller->steps });
	return &caller->caller;
}

const struct caller *callers__find(struct callers *callers, const struct cuda_event *event)
{
	return find_python(callers, event) ?: find_native(callers, event);
}

struct naming {
	uint64_t address;
	struct pacer *pacer;
	char name[SYMBOL_NAME_MAX];
};

/* A return address may be the first byte after its function. */
static void try_symbol(const struct symbol *symbol, void *context)
{
	struct naming *naming = context;

	pacer__tick(naming->pacer);
	if (symbol->type == STT_FUNC && naming->address - 1 - symbol->address < symbol->size)
		snprintf(naming->name, sizeof(naming->name), "%s", symbol->name);
}

static void name_caller(struct native_caller *caller, struct pacer *pacer)
{
	char readable[SYMBOL_NAME_MAX] = "";
	const char *file = NULL;

	for (const struct step *step = caller->steps;
	     step < caller->steps + CUDA_CALLER_DEPTH && step->binary; step++) {
		struct naming naming = { step->address, pacer, .name = "" };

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

void callers__name(struct callers *callers, struct pacer *pacer)
{
	while (callers->unnamed.count)
		name_caller(callers->unnamed.items[--callers->unnamed.count], pacer);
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
}
