#include "trace/native.h"

#include <string.h>
#include <unistd.h>

#include "attach/seccomp.h"
#include "base/error.h"
#include "presets/tensor_ops.h"
#include "target/maps.h"
#include "trace/native_match.h"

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

enum purpose {
	FOR_PATTERN,
	FOR_CUDA,
	FOR_UNWINDING,
};

/* One of CUDA's per-thread variants. It comes last, so that one that is only an alias loses. */
struct late_symbol {
	struct symbol symbol;
	char name[64];
};

/* One file being searched. */
struct search {
	struct native *native;
	struct native_plan plan;
	ARRAY(struct native_matcher) matchers;
	ARRAY(struct late_symbol) per_thread;
	struct map taken; /* a set of addresses and purposes: one function may have many symbols */
	bool wants_runtime;
	bool avoid_uretprobes;
};

int native__init(struct native *native, const struct execprof_options *options,
		 const struct py_runtime *py, struct collector *collector,
		 struct execprof_error *error)
{
	const char *cuda = options->cuda ?: "all";

	if (strcmp(cuda, "all") != 0 && strcmp(cuda, "waits") != 0)
		return error__usage(error, "--cuda %s: expected all or waits", cuda);
	collector->gpu.unwatched = !strcmp(cuda, "waits");
	native->process = py->process;
	native->calls.callers.py = py;
	native->calls.collector = collector;
	if (patterns__parse(&native->patterns, PATTERN_NATIVE, options->native, error))
		return -1;
	return patterns__offer(&native->patterns, PATTERN_NATIVE,
			       options->tensor_ops ? tensor_ops_native : NULL, error);
}

static int open_by_path(const struct native *native, const struct pattern *pattern)
{
	if (!pattern->scope || !strchr(pattern->scope, '/'))
		return -1;
	return maps__open_path(native->process, pattern->scope);
}

void native__expect_libraries(struct native *native, struct modules *modules)
{
	array__for_each(pattern, &native->patterns.list) {
		struct binary *binary = binary__open(open_by_path(native, pattern), pattern->scope);

		if (binary)
			modules__expect(modules, binary);
		binary__put(binary);
	}
}

static bool applies_to(const struct native *native, const struct pattern *pattern,
		       const struct binary *binary)
{
	const int fd = open_by_path(native, pattern); /* the path may be a link to the file */
	struct stat status;
	bool same = fd >= 0 && !fstat(fd, &status) && binary__same_file(&status, &binary->status);

	if (fd >= 0)
		close(fd);
	return same || pattern__names_library(pattern, binary->path);
}

static bool take(struct search *search, const struct symbol *symbol, enum purpose purpose)
{
	const uint64_t key[] = { symbol->address, purpose };

	return !map__get(&search->taken, key, sizeof(key)) &&
	       map__put(&search->taken, key, sizeof(key), search);
}

static const char *add_function(struct search *search, const struct symbol *symbol,
				struct label *label)
{
	if (!label)
		return "there is no room for its row";
	if (symbol->type == STT_GNU_IFUNC)
		return "it only chooses an implementation when the program starts; name that one";
	return native_plan__add_function(&search->plan, label, symbol, search->avoid_uretprobes);
}

/* Returns whether it can be traced. */
static bool trace_function(struct search *search, const struct symbol *symbol, enum label_kind kind,
			   const char *name)
{
	struct ledger *ledger = &search->native->calls.collector->ledger;
	struct label *label = ledger__label(ledger, kind, name);
	const char *obstacle = add_function(search, symbol, label),
		   *file = search->plan.binary->name;

	if (obstacle) {
		snprintf(search->native->obstacle, sizeof(search->native->obstacle),
			 "%.200s in %.100s is not traced: %s", name, file, obstacle);
		ledger__note(ledger, "%s",
			     search->native->left_out++ < LEFT_OUT_NOTES_MAX
				     ? search->native->obstacle
				     : "more functions are not traced; name one alone to see why");
		label__mark(label, COVERAGE_PARTIAL);
		return false;
	}
	label__add_origin(label, file);
	if (label && !label->file)
		label->file = strdup(search->plan.binary->path);
	if (kind == LABEL_METHOD)
		label__row(label, NULL);
	return true;
}

static void trace_cuda(struct search *search, const struct symbol *symbol)
{
	if (take(search, symbol, FOR_CUDA))
		search->native->has_cuda |=
			trace_function(search, symbol, LABEL_CUDA, symbol->name);
}

static void visit_cuda(struct search *search, const struct symbol *symbol)
{
	bool per_thread;
	const struct cuda_entry *entry = cuda__find(symbol->name, &per_thread);
	struct late_symbol *late;

	if (!entry || (cuda_entry__is_runtime(entry) && !search->wants_runtime))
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

static void visit_symbol(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	struct native *native = search->native;
	char spelling[SYMBOL_NAME_MAX];

	pacer__tick(native->pacer);
	if (symbol->type == STT_OBJECT)
		return;
	visit_cuda(search, symbol);
	for (size_t i = 0; native->patterns.list.count && i < ARRAY_SIZE(unwinders); i++) {
		if (!strcmp(symbol->name, unwinders[i].symbol) &&
		    take(search, symbol, FOR_UNWINDING))
			native_plan__add_unwinder(&search->plan, unwinders[i].action,
						  symbol->address);
	}
	array__for_each(matcher, &search->matchers) {
		const char *label = matcher->pattern->label;

		if (native->functions > NATIVE_FUNCTIONS_MAX ||
		    !native_matcher__match(matcher, symbol->name, spelling))
			continue;
		matcher->pattern->matched = true;
		if (take(search, symbol, FOR_PATTERN))
			native->functions += trace_function(search, symbol, LABEL_METHOD,
							    label ? label : spelling);
	}
}

static bool is_go(const struct binary *binary)
{
	return binary__section(binary, ".go.buildinfo") || binary__section(binary, ".gopclntab");
}

static void search_symbols(struct search *search, struct memo *memo)
{
	const struct native *native = search->native;
	const struct memo_question is_barren = { &search->plan.binary->status,
						 MEMO_HAS_NOTHING_NATIVE,
						 2 * search->matchers.count +
							 search->wants_runtime };
	const size_t left_out = native->left_out;

	if (memo__recall(memo, is_barren))
		return;
	symbols__for_each(search->plan.binary,
			  search->wants_runtime || native->patterns.list.count ? SYMBOLS_ALL
									       : SYMBOLS_EXPORTED,
			  visit_symbol, search);
	array__for_each(late, &search->per_thread) {
		late->symbol.name = late->name;
		trace_cuda(search, &late->symbol);
	}
	array__free(&search->per_thread);
	if (!search->plan.sites.count && native->left_out == left_out &&
	    native->functions <= NATIVE_FUNCTIONS_MAX)
		memo__keep(memo, is_barren, &(bool){ true }, sizeof(bool));
}

void native__offer(struct native *native, const struct module *module,
		   const struct modules *modules)
{
	struct search search = { .native = native };
	struct native_plan *slot;

	native->has_driver |= cuda__is_driver_file(module->binary->name);
	native->has_cuda |= native->has_driver;
	if (native->has_driver && !native->driver)
		native->driver = binary__get(module->binary);
	if (!module->new_file)
		return;
	search.plan.binary = binary__get(module->binary);
	search.plan.placement = (struct placement){ module->start, module->bias };
	/* The driver sees every call, whichever copy of the runtime or other library makes it. */
	search.wants_runtime = !modules__has_name(modules, cuda__is_driver_file);
	/* Go moves its stacks, and reads the return addresses on them. */
	search.avoid_uretprobes =
		is_go(module->binary) || seccomp__trips_uretprobes(native->process);
	array__for_each(pattern, &native->patterns.list) {
		struct native_matcher *matcher = applies_to(native, pattern, module->binary)
							 ? array__add(&search.matchers)
							 : NULL;

		if (matcher) {
			pattern->scope_seen = true;
			native_matcher__init(matcher, pattern);
		}
	}
	search_symbols(&search, modules->memo);
	map__clear(&search.taken, NULL);
	array__free(&search.matchers);
	native_plan__finish(&search.plan);
	slot = search.plan.sites.count ? array__add(&native->pending) : NULL;
	if (slot)
		*slot = search.plan;
	else
		native_plan__free(&search.plan);
}

static void drop_pending(struct native *native)
{
	array__for_each(plan, &native->pending)
		native_plan__free(plan);
	array__free(&native->pending);
}

int native__attach(struct native *native, struct tracer *tracer, uint64_t absent_ns,
		   struct execprof_error *error)
{
	struct collector *collector = native->calls.collector;
	int status = 0;

	array__for_each(plan, &native->pending) {
		const bool is_runtime = native_plan__is_runtime(plan);

		if (is_runtime && (native->has_driver || (absent_ns && native->expects_driver)))
			continue;
		native->probes_runtime |= is_runtime;
		if (native_plan__attach(plan, &native->calls, tracer,
					is_runtime ? NATIVE_BATCH_RUNTIME : 0, error))
			status = -1;
		if (!absent_ns || (!plan->placement.is_mapped &&
				   !maps__has_file(native->process, &plan->binary->status)))
			continue;
		if (native_plan__has_cuda(plan))
			native__note_cuda_gap(native, absent_ns);
		if (native_plan__mark_late(plan) && !native->is_newborn)
			ledger__note(
				&collector->ledger,
				"%s was loaded while tracing, and ran unseen for up to %llu ms",
				plan->binary->name, (clock__now() - absent_ns) / NS_PER_MS + 1);
	}
	drop_pending(native);
	if (native->has_driver && !native->calls.driver_ns)
		native->calls.driver_ns = clock__now();
	return status;
}

void native__free(struct native *native)
{
	drop_pending(native);
	binary__put(native->driver);
	callers__free(&native->calls.callers);
	array__free(&native->calls.sites);
	patterns__free(&native->patterns);
}
