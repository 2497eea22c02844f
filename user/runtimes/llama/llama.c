#include "runtimes/llama/llama.h"

#include <string.h>

#include "base/text.h"
#include "native/search.h"
#include "runtimes/llama/calls.h"

enum function_id {
	DECODE,
	PROCESS,
	ALLOCATOR,
	CONTEXT_COMPUTE,
	GGML_COMPUTE,
};

enum probing {
	PROBE_CALL, /* its entry and its exits */
	PROBE_ENTRY,
	PROBE_RETURN,
};

/* A mangled name is matched by its beginning. A call with a row and no hook is a plain span. */
static const struct function {
	const char *symbol;
	enum llama_row row;
	native_hook_fn *hook;
	enum probing probing;
} functions[] = {
	[DECODE] = { "llama_decode", .hook = llama_calls__decode },
	[PROCESS] = { "llama_process", .hook = llama_calls__process },
	[ALLOCATOR] = { "_ZN18llama_batch_allocr11split_resetEv", .probing = PROBE_ENTRY },
	[CONTEXT_COMPUTE] = { "_ZN13llama_context13graph_computeE", ROW_COMPUTE },
	[GGML_COMPUTE] = { "ggml_backend_sched_graph_compute_async", ROW_COMPUTE },
	{ "llama_encode", .hook = llama_calls__encode },
	{ "_ZNK11llama_model11build_graphE", ROW_BUILD_GRAPH },
	{ "_ZN13llama_context11synchronizeEv", ROW_SYNCHRONIZE },
	{ "llama_sampler_sample", ROW_SAMPLE, llama_calls__sample },
	{ "llama_tokenize", ROW_TOKENIZE },
	{ "llama_free", ROW_NONE, llama_calls__free_context, PROBE_ENTRY },
	{ "llama_memory_seq_add", ROW_NONE, llama_calls__shift, PROBE_ENTRY },
	{ "llama_kv_self_seq_add", ROW_NONE, llama_calls__shift, PROBE_ENTRY },
	{ "llama_kv_cache_seq_add", ROW_NONE, llama_calls__shift, PROBE_ENTRY },

	/* What the server and llama.cpp's other programs have in common. */
	{ "_Z21common_sampler_sampleP", ROW_SAMPLE, llama_calls__sample },
	{ "_Z19common_sampler_initP", ROW_NONE, llama_calls__add_sampler, PROBE_RETURN },
	{ "_Z24common_speculative_draftP", .hook = llama_calls__draft },
	{ "_Z26common_speculative_processP", .hook = llama_calls__draft },
	{ "_Z28common_speculative_gen_draftP", .hook = llama_calls__draft },
};

struct llama {
	struct runtime runtime;
	struct llama_calls calls;		      /* set up once the runtime is found */
	struct symbol symbols[ARRAY_SIZE(functions)]; /* of the file that is being searched */
};

static bool is_named(const struct symbol *symbol, const struct function *function)
{
	if (function->symbol[0] != '_')
		return !strcmp(symbol->name, function->symbol);
	return text__begins(symbol->name, function->symbol) && !strchr(symbol->name, '.');
}

/* Spares most symbols the table. */
static bool may_be_known(const char *name)
{
	if (name[0] == '_')
		return strstr(name, "llama_") || strstr(name, "common_s");
	return text__begins(name, "llama_") || text__begins(name, "ggml_");
}

static bool visit(void *self, struct search *search, const struct symbol *symbol)
{
	struct llama *llama = self;

	if (symbol->type != STT_FUNC || !may_be_known(symbol->name))
		return false;
	for (size_t id = 0; id < ARRAY_SIZE(functions); id++) {
		if (is_named(symbol, &functions[id])) {
			llama->symbols[id] = *symbol;
			llama->symbols[id].name = functions[id].symbol;
			return true;
		}
	}
	return false;
}

static enum reading reading_of(const struct llama *llama, size_t id)
{
	if (id == ALLOCATOR)
		return READ_BATCH_BY_POINTER;
	if (id == DECODE && !llama->symbols[ALLOCATOR].address)
		return READ_BATCH_BY_VALUE;
	if (functions[id].hook && functions[id].probing != PROBE_RETURN)
		return READ_ARGUMENTS;
	return READ_NOTHING;
}

/* The C functions mostly jump on to a method through the loader's table, as an API's may. */
static const char *add_probes(struct native_plan *plan, const struct symbol *symbol,
			      struct native_site site, enum probing probing)
{
	if (probing == PROBE_ENTRY)
		return native_plan__add_hooks(plan, symbol, site, NULL);
	if (probing == PROBE_RETURN)
		return native_plan__add_return(plan, symbol, site);
	return native_plan__add_function(plan, symbol, site, true);
}

static void plan_function(struct llama *llama, struct search *search, size_t id)
{
	const struct function *function = &functions[id];
	const struct symbol *symbol = &llama->symbols[id];
	const struct native_site site = {
		.action = function->row && !function->hook ? NATIVE_ENTER : NATIVE_HOOK,
		.label = llama->calls.labels[function->row],
		.runtime = &llama->runtime,
		.hook = function->hook,
		.context = &llama->calls,
		.reading = reading_of(llama, id),
	};

	if (!search__record(search, site.label, symbol->name,
			    add_probes(search__plan(search), symbol, site, function->probing)))
		return;
	search__count_function(search);
	llama->calls.sees_compute |= function->row == ROW_COMPUTE;
	if (id == DECODE || id == PROCESS) {
		search__record(search, llama->calls.labels[ROW_PREFILL], symbol->name, NULL);
		search__record(search, llama->calls.labels[ROW_DECODE], symbol->name, NULL);
	}
}

/*
 * Other programs use ggml too, so its function counts only where it is in one file with
 * the steps. There it is the better one, since the compiler may have inlined the context's.
 */
static void choose_compute(struct symbol *symbols)
{
	if (!symbols[DECODE].address && !symbols[PROCESS].address)
		symbols[GGML_COMPUTE].address = 0;
	if (symbols[GGML_COMPUTE].address)
		symbols[CONTEXT_COMPUTE].address = 0;
}

static void plan_file(void *self, struct search *search)
{
	struct llama *llama = self;
	struct runtime *runtime = &llama->runtime;

	choose_compute(llama->symbols);
	for (size_t id = 0; id < ARRAY_SIZE(functions); id++) {
		if (!llama->symbols[id].address)
			continue;
		runtime->found =
			runtime->found || llama_calls__init(&llama->calls, runtime->collector);
		if (runtime->found)
			plan_function(llama, search, id);
	}
	memset(llama->symbols, 0, sizeof(llama->symbols));
}

static void handle(void *self, const struct event *event)
{
	struct llama *llama = self;

	if (event->type == EVENT_BATCH && llama->runtime.found)
		llama_calls__add_run(&llama->calls, (const struct batch_event *)event);
}

static void note_gap(void *self, enum native_gap gap, uint64_t from_ns, uint64_t until_ns)
{
	struct llama_calls *calls = &((struct llama *)self)->calls;

	if (gap == NATIVE_GAP_LOST) {
		llama_calls__mark_steps(calls, COVERAGE_LOSSY);
		sequences__lose_track(&calls->sequences);
	} else if (from_ns) {
		llama_calls__mark_steps(calls, COVERAGE_LATE);
	}
}

static void forget_sequences(void *self)
{
	sequences__clear(&((struct llama *)self)->calls.sequences);
}

static void note_exec(void *self, uint64_t now_ns)
{
	forget_sequences(self);
}

const struct runtime_ops llama_runtime = {
	.name = "llama.cpp",
	.title = "llama.cpp",
	.size = sizeof(struct llama),
	.program = TRACER_NATIVE,
	.free = forget_sequences,
	.visit = visit,
	.end_search = plan_file,
	.handle = handle,
	.gap = note_gap,
	.exec = note_exec,
};
