#include "runtimes/halide/halide.h"

#include <string.h>

#include "base/text.h"
#include "native/search.h"
#include "runtimes/halide/jit.h"

#define PIPELINES_MAX 4096 /* in one file */

/* A mangled name is matched by its beginning. */
static const struct hooked {
	const char *symbol;
	native_hook_fn *hook;
	native_hook_fn *exit;
	const char *row;
	enum reading reading;
} hooked[] = {
	{ "_ZN6Halide8Pipeline7realizeEPNS_14JITUserContext", jit__await_run, jit__end_run },
	{ "_ZNK6Halide8Callable14call_argv_fastE", jit__await_run, jit__end_run },
	{ "_ZNK6Halide8Callable17call_argv_checkedE", jit__await_run, jit__end_run },
	{ "_ZN6Halide8Internal8JITCache13call_jit_codeE", jit__begin_run, .row = JIT_RUN_ROW },
	{ "_ZN6Halide8Pipeline11compile_jitE", jit__await_compile, native_hit__close },
	{ "_ZN6Halide8Pipeline19compile_to_callableE", jit__await_compile, native_hit__close },
	{ "_ZN6Halide8Pipeline17compile_to_moduleE", jit__begin_compile, .row = JIT_COMPILE_ROW },
	{ "_ZNK6Halide8Internal9JITModule19find_symbol_by_nameE", .reading = READ_JIT_PROFILE },

	{ "halide_malloc", heap__allocate, heap__take_block, .reading = READ_SECOND_ARGUMENT },
	{ "halide_free", heap__free_block, .reading = READ_SECOND_ARGUMENT },
	{ "halide_profiler_reset_unlocked", .reading = READ_PROFILE },
	{ "halide_profiler_instance_end", .reading = READ_PROFILED_RUN },
};

/* An ahead-of-time pipeline NAME comes with NAME_argv and NAME_metadata. */
struct candidate {
	bool has_metadata;
	struct symbol symbol; /* of NAME itself, once it has been met */
	char name[];
};

/* The symbol's name, demangled if it can be. A generator may mangle a pipeline's. */
static const char *plain_name(const struct symbol *symbol, char out[SYMBOL_NAME_MAX])
{
	if (!symbols__demangle(symbol->name, false, out, SYMBOL_NAME_MAX))
		snprintf(out, SYMBOL_NAME_MAX, "%s", symbol->name);
	return out;
}

static struct native_site hook(struct halide *halide, native_hook_fn *function)
{
	return (struct native_site){ NATIVE_HOOK, .hook = function, .runtime = &halide->runtime,
				     .context = &halide->heap };
}

static void plan_hook(struct halide *halide, struct search *search, const struct symbol *symbol,
		      const struct hooked *how)
{
	struct native_site entry = hook(halide, how->hook), exit = hook(halide, how->exit);
	char name[SYMBOL_NAME_MAX];
	const char *obstacle;

	if (how->row)
		entry.label =
			stats__label(&halide->runtime.collector->stats, LABEL_METHOD, how->row);
	entry.reading = how->reading;
	exit.returns_only = how->exit == heap__take_block; /* a program's own has returns */
	obstacle = native_plan__add_hooks(search__plan(search), symbol, entry,
					  how->exit ? &exit : NULL);
	if (search__record(search, entry.label, plain_name(symbol, name), obstacle) &&
	    entry.label) {
		halide->runtime.found = true;
		search__count_function(search);
	}
}

static bool cut_suffix(char *name, const char *suffix)
{
	const bool has = text__ends(name, suffix);

	if (has)
		name[strlen(name) - strlen(suffix)] = '\0';
	return has;
}

static void add_candidate(struct halide *halide, const struct symbol *symbol)
{
	char name[SYMBOL_NAME_MAX];
	struct candidate *candidate;
	size_t size;

	plain_name(symbol, name);
	if (!cut_suffix(name, "_argv") || map__count(&halide->candidates) >= PIPELINES_MAX)
		return;
	size = strlen(name) + 1;
	if (map__get(&halide->candidates, name, size))
		return;
	candidate = map__add(&halide->candidates, name, size, sizeof(*candidate) + size);
	if (candidate)
		memcpy(candidate->name, name, size);
}

static bool is_hooked(const char *symbol, const struct hooked *how)
{
	return how->symbol[0] == '_' ? text__begins(symbol, how->symbol) && !strchr(symbol, '.')
				     : !strcmp(symbol, how->symbol);
}

static bool visit(void *self, struct search *search, const struct symbol *symbol)
{
	struct native_plan *plan = search__plan(search);
	const char *name = symbol->name;
	struct halide *halide = self;

	if (text__ends(name, "_argv") || text__ends(name, "_argvEPPv") ||
	    text__ends(name, "_argvPPv"))
		add_candidate(halide, symbol);
	if (!text__begins(name, "halide_") && !text__begins(name, "_ZN6Halide") &&
	    !text__begins(name, "_ZNK6Halide"))
		return false;
	for (const struct hooked *how = hooked; how < hooked + ARRAY_SIZE(hooked); how++) {
		if (is_hooked(name, how) && search__claim(search, symbol, self))
			plan_hook(halide, search, symbol, how);
	}
	/* halide_malloc jumps here through a pointer, so the block is seen only as this returns. */
	if (!strcmp(name, "halide_default_malloc") && search__claim(search, symbol, self))
		search__record(
			search, NULL, name,
			native_plan__add_return(plan, symbol, hook(halide, heap__take_block)));
	if (!strcmp(name, "halide_profiler_get_state") && search__claim(search, symbol, self))
		profiler__add_state(
			&halide->profiler, plan->binary,
			flow__address_returned(native_plan__decoder(plan), symbol->address));
	return false;
}

/* Of mangled names, only one with a buffer or that of the metadata is worth demangling. */
static void complete_candidate(const struct symbol *symbol, void *context)
{
	struct halide *halide = context;
	struct candidate *candidate;
	char name[SYMBOL_NAME_MAX];

	if (symbol->type != STT_FUNC ||
	    (text__begins(symbol->name, "_Z") && !strstr(symbol->name, "halide_buffer_t") &&
	     !strstr(symbol->name, "_metadata")))
		return;
	plain_name(symbol, name);
	candidate = map__get(&halide->candidates, name, strlen(name) + 1);
	if (candidate)
		candidate->symbol = *symbol;
	if (cut_suffix(name, "_metadata") &&
	    (candidate = map__get(&halide->candidates, name, strlen(name) + 1)))
		candidate->has_metadata = true;
}

static void trace_pipeline(struct halide *halide, struct search *search,
			   struct candidate *candidate)
{
	struct label *label =
		stats__label(&halide->runtime.collector->stats, LABEL_METHOD, candidate->name);

	halide->runtime.found = true;
	if (label)
		heap__add_pipeline(&halide->heap, label);
	/* A pattern may have given it this row already. */
	if (label && label__has_origin(label, search__plan(search)->binary->name))
		return;
	candidate->symbol.name = candidate->name;
	if (search__trace(search, &candidate->symbol, candidate->name,
			  (struct native_site){ NATIVE_ENTER, label }, false))
		search__count_function(search);
}

static void find_pipelines(void *self, struct search *search)
{
	struct halide *halide = self;

	if (map__count(&halide->candidates))
		search__revisit(search, complete_candidate, halide);
	map__for_each(struct candidate, candidate, &halide->candidates) {
		if (candidate->has_metadata && candidate->symbol.address)
			trace_pipeline(halide, search, candidate);
	}
	map__clear(&halide->candidates, free);
}

static int init(void *self, const struct native_config *config, struct execprof_error *error)
{
	struct halide *halide = self;

	heap__init(&halide->heap, config->collector);
	profiler__init(&halide->profiler, config->process, config->collector);
	return 0;
}

static void free_halide(void *self)
{
	heap__free(&((struct halide *)self)->heap);
	profiler__free(&((struct halide *)self)->profiler);
}

static void offer(void *self, const struct module *module)
{
	profiler__offer(&((struct halide *)self)->profiler, module);
}

static void unwind(void *self, struct thread *thread, uint64_t limit)
{
	jit__unwind(self, thread, limit);
	heap__unwind(&((struct halide *)self)->heap, thread, limit);
}

static void handle(void *self, const struct event *event)
{
	if (event->type == EVENT_PROFILE)
		profiler__handle(&((struct halide *)self)->profiler,
				 (const struct profile_event *)event);
}

static void poll_profiler(void *self, struct tracer *tracer, uint64_t now_ns)
{
	profiler__read(&((struct halide *)self)->profiler, false);
}

static void catch_up(void *self)
{
	profiler__read(&((struct halide *)self)->profiler, true);
}

void halide__forget_earlier_runs(struct native *native)
{
	struct halide *halide = native__runtime(native, &halide_runtime);

	if (halide)
		profiler__start_afresh(&halide->profiler);
}

const struct runtime_ops halide_runtime = {
	.name = "halide",
	.title = "Halide",
	.size = sizeof(struct halide),
	.program = TRACER_HALIDE,
	.init = init,
	.free = free_halide,
	.visit = visit,
	.end_search = find_pipelines,
	.offer = offer,
	.unwind = unwind,
	.handle = handle,
	.poll = poll_profiler,
	.catch_up = catch_up,
};
