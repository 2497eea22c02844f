#include "runtimes/executorch/xnnpack.h"

#include <inttypes.h>
#include <string.h>

#include "arch/callees.h"
#include "base/text.h"

#define BACKEND_PREFIX "_ZN10executorch8backends7xnnpack"
#define ROW_PREFIX "xnnpack/"
#define PART_MAX 80
#define NAMES_MAX 4096
#define BRANCH_BYTES_MAX 16 /* from a call to the test of its result */

/* What XNNPACK calls the enums' zeros. */
#define NO_TYPE "Invalid"
#define NO_MICROKERNEL "Default"
/* This one is set only after ETDump has taken the names, and adds nothing to them. */
#define LATE_MICROKERNEL "Transpose"

/* One of the two functions. It takes an operator, or else the enum at `offset` in one. */
struct namer {
	uint64_t address;
	bool takes_enum;
	size_t offset;
};

struct xnnpack_file {
	struct xnnpack_file *next;
	const struct xnnpack *xnnpack;
	struct binary *binary;
	struct namer type, microkernel;
	uint8_t used[XNNPACK_OPERATOR_BYTES]; /* a mask of the bytes that names have depended on */
	struct map names;		      /* by those bytes of an operator */
};

/* --- Names --- */

static bool emulate_namer(struct xnnpack_file *file, const struct namer *namer, const uint8_t *op,
			  char out[PART_MAX])
{
	const struct emulated_object object = { op, XNNPACK_OPERATOR_BYTES, file->used };
	uint64_t argument = EMULATED_OBJECT, text;

	if (namer->takes_enum) {
		argument = 0;
		memcpy(&argument, op + namer->offset, sizeof(uint32_t));
		memset(file->used + namer->offset, 0xff, sizeof(uint32_t));
	}
	memset(out, 0, PART_MAX);
	return function__emulate(file->binary, namer->address, argument, &object, &text) &&
	       binary__read(file->binary, text, out, PART_MAX - 1) && out[0];
}

static void mask(const struct xnnpack_file *file, const uint8_t *op, uint8_t *key)
{
	for (size_t i = 0; i < XNNPACK_OPERATOR_BYTES; i++)
		key[i] = op[i] & file->used[i];
}

/* Such as "Convolution (NHWC, F32) IGEMM". NULL if it cannot be told. */
static const char *name_of(struct xnnpack_file *file, const uint8_t *op)
{
	uint8_t key[XNNPACK_OPERATOR_BYTES], used[XNNPACK_OPERATOR_BYTES];
	char type[PART_MAX], microkernel[PART_MAX], *name;

	mask(file, op, key);
	name = map__get(&file->names, key, sizeof(key));
	if (name)
		return name[0] ? name : NULL;
	memcpy(used, file->used, sizeof(used));
	if (!emulate_namer(file, &file->type, op, type) || !strcmp(type, NO_TYPE) ||
	    !emulate_namer(file, &file->microkernel, op, microkernel))
		type[0] = '\0';
	if (memcmp(used, file->used, sizeof(used)) != 0 || map__count(&file->names) >= NAMES_MAX)
		map__clear(&file->names, free);
	mask(file, op, key);
	name = map__add(&file->names, key, sizeof(key), sizeof(type) + sizeof(microkernel));
	if (!name || !type[0])
		return NULL;
	if (strcmp(microkernel, NO_MICROKERNEL) != 0 && strcmp(microkernel, LATE_MICROKERNEL) != 0)
		snprintf(name, sizeof(type) + sizeof(microkernel), "%s %s", type, microkernel);
	else
		memcpy(name, type, sizeof(type));
	return name;
}

/* Each is the callee that gives a zeroed operator the name of its enum's zero. */
static bool find_namers(struct xnnpack_file *file, struct decoder *decoder,
			const struct symbol *describe)
{
	static const uint8_t blank[XNNPACK_OPERATOR_BYTES];
	struct direct_calls calls = { 0 };
	char name[PART_MAX];

	direct_calls__find(&calls, decoder, describe->address, describe->size);
	array__for_each(call, &calls) {
		const struct namer namer = { call->callee, call->loaded_size == sizeof(uint32_t),
					     call->loaded_offset };

		if ((namer.takes_enum && namer.offset > sizeof(blank) - sizeof(uint32_t)) ||
		    !call->loaded_size || !emulate_namer(file, &namer, blank, name))
			continue;
		if (!strcmp(name, NO_TYPE))
			file->type = namer;
		if (!strcmp(name, NO_MICROKERNEL))
			file->microkernel = namer;
	}
	array__free(&calls);
	return file->type.address && file->microkernel.address;
}

/* --- Events --- */

void xnnpack__end_kernel(const struct native_hit *hit)
{
	const struct span *span = thread__innermost_native(hit->thread);

	if (span && native_hit__site_of(hit, span)->reading == READ_XNNPACK_OPERATOR)
		collector__exit(hit->collector, hit->thread, span->key, hit->event->head.time_ns);
}

/* The operator or delegate that the thread is in, or NULL. */
static const struct span *instruction_of(const struct native_hit *hit)
{
	for (size_t depth = hit->thread->stack.count; depth--;) {
		const struct span *span = &hit->thread->stack.items[depth];

		if (span->native && span->label->kind == LABEL_COMPONENT &&
		    native_hit__site_of(hit, span)->runtime == hit->site->runtime)
			return span;
	}
	return NULL;
}

static void begin_kernel(const struct native_hit *hit)
{
	const struct xnnpack_event *event = (const struct xnnpack_event *)hit->event;
	struct xnnpack_file *file = hit->site->context;
	const struct span *delegate;
	char name[STATS_NAME_MAX] = "";
	struct label *label;

	xnnpack__end_kernel(hit);
	delegate = instruction_of(hit);
	if (!delegate)
		return;
	if (file->xnnpack->by_instruction)
		text__append(name, sizeof(name), "%.*s.%02" PRIu64 " ",
			     (int)strcspn(delegate->label->name, " "), delegate->label->name,
			     (uint64_t)event->call.value);
	text__append(name, sizeof(name), ROW_PREFIX "%s", name_of(file, event->op) ?: "?");
	label = stats__label(&hit->collector->stats, LABEL_METHOD, name);
	if (!label)
		return;
	label__mark(label, delegate->label->coverage);
	native_hit__open(hit, &(struct span){ label, .key = hit->key });
}

/* --- Probes --- */

void xnnpack__visit(struct xnnpack *xnnpack, const struct symbol *symbol)
{
	struct xnnpack_symbols *symbols = &xnnpack->symbols;

	symbols->has_backend |= text__begins(symbol->name, BACKEND_PREFIX);
	if (!text__begins(symbol->name, "xnn_"))
		return;
	if (!strcmp(symbol->name, "xnn_invoke_runtime"))
		symbols->invoke = *symbol;
	else if (!strcmp(symbol->name, "xnn_get_runtime_profiling_info"))
		symbols->describe = *symbol;
	else if (!strcmp(symbol->name, "xnn_run_operator"))
		symbols->run = *symbol;
	else if (!strcmp(symbol->name, "xnn_run_operator_with_index"))
		symbols->run_with_index = *symbol;
}

/* xnn_run_operator_with_index() is hidden, but xnn_run_operator() does nothing but call it. */
static uint64_t find_runner(const struct xnnpack_symbols *symbols, struct decoder *decoder)
{
	struct direct_calls calls = { 0 };
	uint64_t runner = symbols->run_with_index.address;

	if (!runner &&
	    direct_calls__find(&calls, decoder, symbols->run.address, symbols->run.size) &&
	    calls.count == 1)
		runner = calls.items->callee;
	array__free(&calls);
	return runner;
}

static bool follows_call(const struct site *exit, const struct direct_calls *calls, uint64_t callee)
{
	array__for_each(call, calls) {
		if (call->callee == callee && exit->address - call->site.address < BRANCH_BYTES_MAX)
			return true;
	}
	return false;
}

/*
 * The exit for a failed kernel would be hit after every kernel, so it gets no probe. The delegate's
 * own end then ends the kernel.
 */
static bool plan_kernels(struct xnnpack_file *file, struct native_plan *plan,
			 const struct xnnpack_symbols *symbols)
{
	struct runtime *runtime = file->xnnpack->runtime;
	const struct native_site end = { NATIVE_HOOK, .hook = xnnpack__end_kernel,
					 .runtime = runtime };
	const struct native_site begin = { NATIVE_HOOK,
					   .key_offset = -ARCH_RETURN_ADDRESS_BYTES,
					   .jumps_on = true,
					   .hook = begin_kernel,
					   .runtime = runtime,
					   .context = file,
					   .reading = READ_XNNPACK_OPERATOR };
	const uint64_t runner = find_runner(symbols, plan->decoder);
	struct direct_calls calls = { 0 };
	struct sites exits = { 0 };
	bool planned = false;

	if (direct_calls__find(&calls, plan->decoder, symbols->invoke.address,
			       symbols->invoke.size) &&
	    body__find_early_exits(plan->decoder, symbols->invoke.address, &exits)) {
		array__for_each(call, &calls)
			planned |= call->callee == runner &&
				   native_plan__add_site(plan, &call->site, begin, true);
	}
	array__for_each(exit, &exits) {
		if (planned && !follows_call(exit, &calls, runner))
			native_plan__add_site(plan, exit, end, false);
	}
	array__free(&calls);
	array__free(&exits);
	return planned;
}

void xnnpack__end_search(struct xnnpack *xnnpack, struct search *search)
{
	const struct xnnpack_symbols symbols = xnnpack->symbols;
	struct native_plan *plan = search__plan(search);
	struct xnnpack_file *file;

	xnnpack->symbols = (struct xnnpack_symbols){ 0 };
	if (!symbols.has_backend || !symbols.invoke.address || !native_plan__decoder(plan))
		return;
	file = malloc(sizeof(*file));
	if (!file)
		return;
	*file = (struct xnnpack_file){ xnnpack->files, xnnpack, plan->binary };
	if (!find_namers(file, plan->decoder, &symbols.describe) ||
	    !plan_kernels(file, plan, &symbols)) {
		free(file);
		return;
	}
	binary__get(file->binary);
	xnnpack->files = file;
}

void xnnpack__free(struct xnnpack *xnnpack)
{
	for (struct xnnpack_file *file; (file = xnnpack->files); free(file)) {
		xnnpack->files = file->next;
		binary__put(file->binary);
		map__clear(&file->names, free);
	}
}
