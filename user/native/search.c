#include "native/search.h"

#include <string.h>
#include <unistd.h>

#include "target/debug_file.h"
#include "target/maps.h"

#define LEFT_OUT_NOTES_MAX 3

/* Where a C++ exception starts and ends. A call that it leaves passes none of its own exits. */
static const struct {
	const char *symbol;
	enum native_action action;
} unwinders[] = {
	{ "__cxa_throw", NATIVE_THROW },
	{ "__cxa_rethrow", NATIVE_THROW },
	{ "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE", NATIVE_THROW },
	{ "__cxa_begin_catch", NATIVE_CATCH },
};

/* One of CUDA's per-thread variants. It comes last, so that one that is only an alias loses. */
struct late_symbol {
	struct symbol symbol;
	char name[64];
};

static struct stats *stats_of(const struct search *search)
{
	return &search->native->calls.collector->stats;
}

bool search__take(struct search *search, const struct symbol *symbol, enum purpose purpose)
{
	const uint64_t key[] = { symbol->address, purpose };

	return !map__get(&search->taken, key, sizeof(key)) &&
	       map__put(&search->taken, key, sizeof(key), search);
}

bool search__record(struct search *search, struct label *label, const char *name,
		    const char *obstacle)
{
	struct native *native = search->native;
	const struct binary *binary = search->plan.binary;

	if (obstacle) {
		snprintf(native->obstacle, sizeof(native->obstacle),
			 "%.200s in %.100s is not traced: %s", name, binary->name, obstacle);
		stats__note(stats_of(search), "%s",
			    native->left_out++ < LEFT_OUT_NOTES_MAX
				    ? native->obstacle
				    : "more functions are not traced; name one alone to see why");
		label__mark(label, COVERAGE_PARTIAL);
		return false;
	}
	label__add_origin(label, binary->name);
	if (label && !label->file)
		label->file = strdup(binary->path);
	if (label && label->kind != LABEL_CUDA)
		label__row(label, NULL);
	return true;
}

bool search__trace(struct search *search, const struct symbol *symbol, struct label *label,
		   const char *name)
{
	const char *obstacle = "there is no room for its row";

	if (symbol->type == STT_GNU_IFUNC)
		obstacle =
			"it only chooses an implementation when the program starts; name that one";
	else if (label)
		obstacle = native_plan__add_function(&search->plan, label, symbol);
	return search__record(search, label, name, obstacle);
}

static void trace_cuda(struct search *search, const struct symbol *symbol)
{
	if (search__take(search, symbol, FOR_CUDA))
		search->native->has_cuda |= search__trace(
			search, symbol, stats__label(stats_of(search), LABEL_CUDA, symbol->name),
			symbol->name);
}

static void visit_cuda(struct search *search, const struct symbol *symbol)
{
	bool per_thread;
	const struct cuda_entry *entry = cuda__find(symbol->name, &per_thread);
	struct late_symbol *late;

	if (!entry || (cuda_entry__is_runtime(entry) && !search->wants_cudart))
		return;
	if (search->native->calls.collector->gpu.unwatched && !gpu_verb__syncs(entry->verb) &&
	    !gpu_verb__copies(entry->verb))
		return;
	late = per_thread ? array__add(&search->per_thread) : NULL;
	if (!late) {
		trace_cuda(search, symbol);
		return;
	}
	late->symbol = *symbol;
	snprintf(late->name, sizeof(late->name), "%s", symbol->name);
}

static void visit_patterns(struct search *search, const struct symbol *symbol)
{
	struct native *native = search->native;
	char spelling[SYMBOL_NAME_MAX];

	array__for_each(matcher, &search->matchers) {
		struct pattern *pattern = matcher->pattern;
		const char *name = pattern->label ?: spelling;

		if (native->functions > NATIVE_FUNCTIONS_MAX ||
		    !native_matcher__match(matcher, symbol->name, spelling))
			continue;
		pattern->matched = true;
		if (search__take(search, symbol, FOR_PATTERN))
			native->functions += search__trace(
				search, symbol, pattern__label(pattern, stats_of(search), name),
				name);
	}
}

static void visit_symbol(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	const struct native *native = search->native;

	pacer__tick(native->pacer);
	if (symbol->type == STT_OBJECT)
		return;
	visit_cuda(search, symbol);
	for (size_t i = 0; i < ARRAY_SIZE(unwinders); i++) {
		if (!strcmp(symbol->name, unwinders[i].symbol) &&
		    search__take(search, symbol, FOR_UNWINDING))
			native_plan__add_unwinder(&search->unwinders, unwinders[i].action,
						  symbol->address);
	}
	if (native->wants[RUNTIME_EXECUTORCH])
		executorch__visit(search, symbol);
	if (native->wants[RUNTIME_HALIDE])
		halide__visit(search, symbol);
	visit_patterns(search, symbol);
}

static bool applies_to(const struct native *native, const struct pattern *pattern,
		       const struct binary *binary)
{
	const int fd = native__open_library(native, pattern); /* the path may be a link */
	struct stat status;
	bool same = fd >= 0 && !fstat(fd, &status) && binary__same_file(&status, &binary->status);

	if (fd >= 0)
		close(fd);
	return same || pattern__names_library(pattern, binary->path);
}

static void choose_patterns(struct search *search)
{
	array__for_each(pattern, &search->native->patterns.list) {
		struct native_matcher *matcher =
			applies_to(search->native, pattern, search->plan.binary)
				? array__add(&search->matchers)
				: NULL;

		if (matcher) {
			pattern->scope_seen = true;
			native_matcher__init(matcher, pattern);
		}
	}
}

/* Most libraries are stripped, so only one that the user has named is worth a word. */
static void blame_stripping(struct search *search)
{
	const struct binary *binary = search->plan.binary;
	char hint[sizeof(search->native->stripped)];

	debug_file__explain(binary, hint, sizeof(hint));
	if (binary__is_program(binary))
		memcpy(search->native->stripped, hint, sizeof(hint));
	array__for_each(matcher, &search->matchers) {
		struct pattern *pattern = matcher->pattern;

		if (!pattern->hint && (pattern->scope || binary__is_program(binary)))
			pattern->hint = strdup(hint);
	}
}

/* A library's hidden symbols run to a million, and are read only for a reason. */
static void choose_symbols(struct search *search)
{
	const struct native *native = search->native;
	struct binary *binary = search->plan.binary;

	if (search->wants_cudart || native->patterns.list.count || native->awaited ||
	    binary__is_program(binary))
		search->scope = SYMBOLS_ALL;
	if (search->scope == SYMBOLS_ALL && binary__is_stripped(binary)) {
		search->symbols = debug_file__find(binary, native->process);
		if (!search->symbols)
			blame_stripping(search);
	}
	search->symbols = search->symbols ?: binary__get(binary);
}

static void visit_all(struct search *search)
{
	symbols__for_each(search->symbols, search->scope, visit_symbol, search);
	array__for_each(late, &search->per_thread) {
		late->symbol.name = late->name;
		trace_cuda(search, &late->symbol);
	}
	halide__find_pipelines(search);
}

void search__run(struct search *search, struct file_cache *cache)
{
	const struct native *native = search->native;
	const size_t left_out = native->left_out;
	struct file_cache_key is_barren = { .topic = FILE_FACT_HAS_NOTHING_NATIVE };

	choose_patterns(search);
	choose_symbols(search);
	is_barren.file = &search->symbols->status;
	is_barren.terms = 2 * search->matchers.count + search->wants_cudart;
	if (!file_cache__get(cache, is_barren)) {
		visit_all(search);
		if (!search->plan.sites.count && !search->unwinders.sites.count &&
		    native->left_out == left_out && native->functions <= NATIVE_FUNCTIONS_MAX)
			file_cache__put(cache, is_barren, &(bool){ true }, sizeof(bool));
	}
	binary__put(search->symbols);
	array__free(&search->matchers);
	array__free(&search->per_thread);
	map__clear(&search->taken, NULL);
}
