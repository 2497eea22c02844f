#include "native/search.h"

#include <string.h>

#include "native/match.h"
#include "target/debug_file.h"
#include "target/maps.h"

#define LEFT_OUT_NOTES_MAX 3

/* Where a C++ exception starts and ends. A call that it leaves passes none of its own exits. */
static const struct {
	const char *symbol;
	enum native_action action;
} unwinder_symbols[] = {
	{ "__cxa_throw", NATIVE_THROW },
	{ "__cxa_rethrow", NATIVE_THROW },
	{ "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE", NATIVE_THROW },
	{ "__cxa_begin_catch", NATIVE_CATCH },
};

struct search {
	struct searcher *searcher;
	struct native_plan *plan;
	struct native_plan *unwinders;
	struct binary *symbols; /* the file itself, or its debug file */
	enum symbol_scope scope;
	ARRAY(struct native_matcher) matchers;
	struct map claimed;
};

struct native_plan *search__plan(const struct search *search)
{
	return search->plan;
}

void search__count_function(struct search *search)
{
	search->searcher->findings.functions++;
}

bool search__claim(struct search *search, const struct symbol *symbol, const void *owner)
{
	const uint64_t key[] = { symbol->address, (uintptr_t)owner };

	return !map__get(&search->claimed, key, sizeof(key)) &&
	       map__put(&search->claimed, key, sizeof(key), search);
}

bool search__record(struct search *search, struct label *label, const char *name,
		    const char *obstacle)
{
	struct native_findings *findings = &search->searcher->findings;
	const struct binary *binary = search->plan->binary;

	if (obstacle) {
		snprintf(findings->obstacle, sizeof(findings->obstacle),
			 "%.200s in %.100s is not traced: %s", name, binary->name, obstacle);
		stats__note(search->searcher->stats, "%s",
			    findings->left_out++ < LEFT_OUT_NOTES_MAX
				    ? findings->obstacle
				    : "more functions are not traced; name one alone to see why");
		label__mark(label, COVERAGE_PARTIAL);
		return false;
	}
	label__add_origin(label, binary->name);
	if (label && !label->file)
		label->file = strdup(binary->path);
	if (label && label->kind != LABEL_DEVICE)
		label__row(label, NULL);
	return true;
}

bool search__trace(struct search *search, const struct symbol *symbol, const char *name,
		   struct native_site entry, bool is_api)
{
	const char *obstacle = "there is no room for its row";

	if (symbol->type == STT_GNU_IFUNC)
		obstacle =
			"it only chooses an implementation when the program starts; name that one";
	else if (entry.label)
		obstacle = native_plan__add_function(search->plan, symbol, entry, is_api);
	return search__record(search, entry.label, name, obstacle);
}

void search__revisit(struct search *search, void (*visit)(const struct symbol *, void *context),
		     void *context)
{
	symbols__for_each(search->symbols, search->scope, visit, context);
}

static void visit_patterns(struct search *search, const struct symbol *symbol, bool is_api)
{
	struct searcher *searcher = search->searcher;
	char spelling[SYMBOL_NAME_MAX];

	array__for_each(matcher, &search->matchers) {
		struct pattern *pattern = matcher->pattern;
		const char *name = pattern->label ?: spelling;
		struct native_site entry = { NATIVE_ENTER };

		if (searcher->findings.functions > NATIVE_FUNCTIONS_MAX ||
		    !native_matcher__match(matcher, symbol->name, spelling))
			continue;
		pattern->matched = true;
		if (!search__claim(search, symbol, &search->matchers))
			continue;
		entry.label = pattern__label(pattern, searcher->stats, name);
		if (search__trace(search, symbol, name, entry, is_api))
			search__count_function(search);
	}
}

static void visit_symbol(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	bool is_api = false;

	if (symbol->type == STT_OBJECT)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(unwinder_symbols); i++) {
		if (!strcmp(symbol->name, unwinder_symbols[i].symbol) &&
		    search__claim(search, symbol, unwinder_symbols))
			native_plan__add_unwinder(search->unwinders, unwinder_symbols[i].action,
						  symbol->address);
	}
	runtimes__for_each(runtime, search->searcher->runtimes)
		is_api |= runtime->ops->visit && runtime->ops->visit(runtime, search, symbol);
	visit_patterns(search, symbol, is_api);
}

int searcher__open_library(const struct searcher *searcher, const struct pattern *pattern)
{
	if (!pattern->scope || !strchr(pattern->scope, '/'))
		return -1;
	return maps__open_path(searcher->process, pattern->scope);
}

static bool applies_to(const struct searcher *searcher, const struct pattern *pattern,
		       const struct binary *binary)
{
	SCOPED_FD fd = searcher__open_library(searcher, pattern);
	struct stat status;

	/* The pattern's path may be a link. */
	return (fd >= 0 && !fstat(fd, &status) && binary__same_file(&status, &binary->status)) ||
	       pattern__names_library(pattern, binary->path);
}

static void choose_patterns(struct search *search)
{
	array__for_each(pattern, &search->searcher->patterns.list) {
		struct native_matcher *matcher;

		if (applies_to(search->searcher, pattern, search->plan->binary) &&
		    (matcher = array__add(&search->matchers))) {
			pattern->scope_seen = true;
			native_matcher__init(matcher, pattern);
		}
	}
}

/* Most libraries are stripped, so the hint is only for the program, or a library in a pattern. */
static void blame_stripping(struct search *search)
{
	const struct binary *binary = search->plan->binary;
	char hint[sizeof(search->searcher->findings.stripped)];

	debug_file__explain(binary, hint, sizeof(hint));
	if (binary__is_program(binary))
		memcpy(search->searcher->findings.stripped, hint, sizeof(hint));
	array__for_each(matcher, &search->matchers) {
		struct pattern *pattern = matcher->pattern;

		if (!pattern->hint && (pattern->scope || binary__is_program(binary)))
			pattern->hint = strdup(hint);
	}
}

/* A library's hidden symbols run to a million, and are read only for a reason. */
static void choose_symbols(struct search *search, bool runtime_needs_all)
{
	const struct searcher *searcher = search->searcher;
	struct binary *binary = search->plan->binary;

	if (runtime_needs_all || searcher->patterns.list.count || searcher->findings.awaited ||
	    binary__is_program(binary))
		search->scope = SYMBOLS_ALL;
	if (search->scope == SYMBOLS_ALL && binary__is_stripped(binary)) {
		search->symbols = debug_file__find(binary, searcher->process);
		if (!search->symbols)
			blame_stripping(search);
	}
	if (!search->symbols)
		search->symbols = binary__get(binary);
}

void searcher__run(struct searcher *searcher, struct native_plan *plan,
		   struct native_plan *unwinders, const struct modules *modules)
{
	const struct native_findings *findings = &searcher->findings;
	const size_t left_out = findings->left_out;
	struct search search = { searcher, plan, unwinders };
	struct file_cache_key is_empty = { .topic = FILE_FACT_HAS_NOTHING_NATIVE };
	bool needs_all = false;

	runtimes__for_each(runtime, searcher->runtimes)
		needs_all |=
			runtime->ops->begin_search && runtime->ops->begin_search(runtime, modules);
	choose_patterns(&search);
	choose_symbols(&search, needs_all);
	is_empty.file = &search.symbols->status;
	is_empty.terms = 2 * search.matchers.count + needs_all;
	if (!file_cache__get(modules->cache, is_empty)) {
		symbols__for_each(search.symbols, search.scope, visit_symbol, &search);
		runtimes__notify(searcher->runtimes, end_search, &search);
		if (!plan->sites.count && !unwinders->sites.count &&
		    findings->left_out == left_out && findings->functions <= NATIVE_FUNCTIONS_MAX)
			file_cache__put(modules->cache, is_empty, &(bool){ true }, sizeof(bool));
	}
	binary__put(search.symbols);
	array__free(&search.matchers);
	map__clear(&search.claimed, NULL);
}
