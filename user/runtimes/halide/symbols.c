/* The part of runtimes/halide/halide.h that knows Halide's symbols. */
#include "native/search.h"

#include <string.h>

#include "arch/arch.h"
#include "base/text.h"

#define PIPELINES_MAX 4096 /* in one file */

/* A mangled name is matched by its beginning. */
static const struct hooked {
	const char *symbol;
	native_hook_fn *hook;
	native_hook_fn *exit;
	const char *row;
	enum reading reading;
} hooked[] = {
	{ "_ZN6Halide8Pipeline7realizeEPNS_14JITUserContext", halide__await_run, halide__end_run },
	{ "_ZNK6Halide8Callable14call_argv_fastE", halide__await_run, halide__end_run },
	{ "_ZNK6Halide8Callable17call_argv_checkedE", halide__await_run, halide__end_run },
	{ "_ZN6Halide8Internal8JITCache13call_jit_codeE", halide__begin_run,
	  .row = HALIDE_RUN_ROW },
	{ "_ZN6Halide8Pipeline11compile_jitE", halide__await_compile, native_hit__close },
	{ "_ZN6Halide8Pipeline19compile_to_callableE", halide__await_compile, native_hit__close },
	{ "_ZN6Halide8Pipeline17compile_to_moduleE", halide__begin_compile,
	  .row = HALIDE_COMPILE_ROW },
	{ "_ZNK6Halide8Internal9JITModule19find_symbol_by_nameE", .reading = READ_JIT_PROFILE },

	{ "halide_malloc", halide__allocate, halide__take_block, .reading = READ_SECOND_ARGUMENT },
	{ "halide_free", halide__free_block, .reading = READ_SECOND_ARGUMENT },
	{ "halide_profiler_reset_unlocked", .reading = READ_PROFILE },
};

/* An ahead-of-time pipeline NAME comes with NAME_argv and NAME_metadata. */
struct candidate {
	bool has_metadata;
	struct symbol symbol; /* of NAME itself, once it has been met */
	char name[];
};

static void plan_hook(struct search *search, const struct symbol *symbol, const struct hooked *how)
{
	struct native *native = search->native;
	struct label *label =
		how->row ? stats__label(&native->calls.collector->stats, LABEL_METHOD, how->row)
			 : NULL;
	const struct native_site entry = { NATIVE_HOOK, label, .hook = how->hook,
					   .context = &native->halide, .reading = how->reading };
	const struct native_site exit = {
		NATIVE_HOOK, .hook = how->exit, .context = &native->halide,
		.returns_only = how->exit == halide__take_block, /* a program's own has returns */
	};
	char name[SYMBOL_NAME_MAX];

	if (search__record(search, label,
			   symbols__demangle(symbol->name, false, name, sizeof(name))
				   ? name
				   : symbol->name,
			   native_plan__add_hooks(&search->plan, symbol, entry,
						  how->exit ? &exit : NULL)) &&
	    label) {
		native->has[RUNTIME_HALIDE] = true;
		native->functions++;
	}
}

/* halide_malloc jumps to it through a pointer, so the block is seen only as this returns. */
static void plan_allocator(struct search *search, const struct symbol *symbol)
{
	const struct native_site exit = { NATIVE_HOOK, .hook = halide__take_block,
					  .context = &search->native->halide };

	search__record(search, NULL, symbol->name,
		       native_plan__add_return(&search->plan, symbol, exit));
}

static void add_profiler(struct search *search, const struct symbol *symbol)
{
	const uint64_t state =
		flow__address_returned(native_plan__decoder(&search->plan), symbol->address);
	struct halide_profiler *profiler =
		state ? array__add(&search->native->halide.profilers) : NULL;

	if (profiler)
		*profiler = (struct halide_profiler){ search->plan.binary->status, state };
}

/* What C++ would call it, for a generator that mangles its names. */
static const char *plain_name(const struct symbol *symbol, char out[SYMBOL_NAME_MAX])
{
	if (!symbols__demangle(symbol->name, false, out, SYMBOL_NAME_MAX))
		snprintf(out, SYMBOL_NAME_MAX, "%s", symbol->name);
	return out;
}

static bool cut_suffix(char *name, const char *suffix)
{
	const bool has = text__ends(name, suffix);

	if (has)
		name[strlen(name) - strlen(suffix)] = '\0';
	return has;
}

static void add_candidate(struct search *search, const struct symbol *symbol)
{
	char name[SYMBOL_NAME_MAX];
	struct candidate *candidate;
	size_t size;

	plain_name(symbol, name);
	if (!cut_suffix(name, "_argv") || map__count(&search->pipelines) >= PIPELINES_MAX)
		return;
	size = strlen(name) + 1;
	if (map__get(&search->pipelines, name, size))
		return;
	candidate = map__add(&search->pipelines, name, size, sizeof(*candidate) + size);
	if (candidate)
		memcpy(candidate->name, name, size);
}

static bool is_hooked(const char *symbol, const struct hooked *how)
{
	return how->symbol[0] == '_' ? text__begins(symbol, how->symbol) && !strchr(symbol, '.')
				     : !strcmp(symbol, how->symbol);
}

void halide__visit(struct search *search, const struct symbol *symbol)
{
	const char *name = symbol->name;

	if (text__ends(name, "_argv") || text__ends(name, "_argvEPPv") ||
	    text__ends(name, "_argvPPv"))
		add_candidate(search, symbol);
	if (!text__begins(name, "halide_") && !text__begins(name, "_ZN6Halide") &&
	    !text__begins(name, "_ZNK6Halide"))
		return;
	for (const struct hooked *how = hooked; how < hooked + ARRAY_SIZE(hooked); how++) {
		if (is_hooked(name, how) && search__take(search, symbol, FOR_RUNTIME))
			plan_hook(search, symbol, how);
	}
	if (!strcmp(name, "halide_default_malloc") && search__take(search, symbol, FOR_RUNTIME))
		plan_allocator(search, symbol);
	if (!strcmp(name, "halide_profiler_get_state") && search__take(search, symbol, FOR_RUNTIME))
		add_profiler(search, symbol);
}

/* Of mangled names, only one with a buffer or that of the metadata is worth demangling. */
static void complete_candidate(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	struct candidate *candidate;
	char name[SYMBOL_NAME_MAX];

	pacer__tick(search->native->pacer);
	if (symbol->type != STT_FUNC ||
	    (text__begins(symbol->name, "_Z") && !strstr(symbol->name, "halide_buffer_t") &&
	     !strstr(symbol->name, "_metadata")))
		return;
	plain_name(symbol, name);
	candidate = map__get(&search->pipelines, name, strlen(name) + 1);
	if (candidate)
		candidate->symbol = *symbol;
	if (cut_suffix(name, "_metadata") &&
	    (candidate = map__get(&search->pipelines, name, strlen(name) + 1)))
		candidate->has_metadata = true;
}

static bool trace_pipeline(void *value, void *context)
{
	struct candidate *candidate = value;
	struct search *search = context;
	struct native *native = search->native;
	struct label *label;

	if (!candidate->has_metadata || !candidate->symbol.address)
		return true;
	candidate->symbol.name = candidate->name;
	label = stats__label(&native->calls.collector->stats, LABEL_METHOD, candidate->name);
	if (label)
		label->has_heap = true;
	native->has[RUNTIME_HALIDE] = true;
	/* A pattern may have given it this row already. */
	if (!label || !label__has_origin(label, search->plan.binary->name))
		native->functions +=
			search__trace(search, &candidate->symbol, label, candidate->name);
	return true;
}

void halide__find_pipelines(struct search *search)
{
	if (!map__count(&search->pipelines))
		return;
	symbols__for_each(search->symbols, search->scope, complete_candidate, search);
	map__filter(&search->pipelines, trace_pipeline, search);
	map__clear(&search->pipelines, free);
}
