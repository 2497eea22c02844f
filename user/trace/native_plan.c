#include "trace/native_plan.h"

#include "base/error.h"
#include "trace/cuda_calls.h"

struct planned_site {
	uint64_t address;
	enum hit_kind hit_kind;
	struct native_site site;
};

static struct x86_decoder *decoder_of(struct native_plan *plan)
{
	if (!plan->decoder)
		plan->decoder = x86_decoder__new(plan->binary);
	return plan->decoder;
}

static bool add(struct native_plan *plan, uint64_t address, enum hit_kind hit_kind,
		struct native_site site)
{
	struct planned_site *planned = array__add(&plan->sites);

	if (planned)
		*planned = (struct planned_site){ address, hit_kind, site };
	return planned;
}

/* `entry` has what the code does not tell. */
static bool add_body(struct native_plan *plan, struct native_site entry, const struct body *body)
{
	entry.key_offset = body->entry.stack_growth;
	entry.loops = body->loops;
	entry.jumps_on = body->jumps_on;
	if (body->use_uretprobe && !add(plan, body->entry.address, HIT_RETURN, native_site_return))
		return false;
	array__for_each(exit, &body->exits) {
		const struct native_site site = {
			.action = exit->tail_call ? NATIVE_TAIL_CALL : NATIVE_EXIT,
			.label = exit->own ? entry.label : NULL,
			.condition = exit->condition,
		};

		if (!add(plan, exit->address, exit->hit_kind, site))
			return false;
	}
	return add(plan, body->entry.address, body->entry.hit_kind, entry);
}

const char *native_plan__add_function(struct native_plan *plan, struct label *label,
				      const struct symbol *symbol, bool avoid_uretprobes)
{
	struct native_site entry = { NATIVE_ENTER, label, .key_offset = 0 };
	const struct cuda_entry *cuda = cuda__find(symbol->name, &entry.per_thread);
	const enum body_returns returns = avoid_uretprobes ? BODY_RETURN_NEVER
					  : cuda	   ? BODY_RETURN_TRUSTED
							   : BODY_RETURN_IF_SAFE;
	const char *obstacle;
	struct body body;

	if (!decoder_of(plan))
		return "out of memory";
	entry.cuda = label->kind == LABEL_CUDA ? cuda : NULL;
	entry.in_runtime = entry.cuda && cuda_entry__is_runtime(entry.cuda);
	obstacle = body__analyse(&body, plan->decoder, symbol->address, symbol->size, returns,
				 cuda ? PLACE_WITH_ARGUMENTS : PLACE_ANYHOW);
	if (!obstacle && !add_body(plan, entry, &body))
		obstacle = "out of memory";
	body__free(&body);
	return obstacle;
}

void native_plan__add_unwinder(struct native_plan *plan, enum native_action action,
			       uint64_t address)
{
	struct site entry;

	if (decoder_of(plan) &&
	    place__entry(plan->decoder, address, UINT64_MAX, PLACE_ANYHOW, &entry))
		add(plan, entry.address, entry.hit_kind,
		    (struct native_site){ action, .key_offset = entry.stack_growth });
}

static bool is_return(const struct planned_site *planned)
{
	return planned->hit_kind == HIT_RETURN;
}

static bool same_probe(const struct planned_site *a, const struct planned_site *b)
{
	return a->address == b->address && is_return(a) == is_return(b);
}

/* Those that share a probe side by side: an entry before an exit, one with a label first. */
static int by_probe(const void *first, const void *second)
{
	const struct planned_site *a = first, *b = second;

	if (!same_probe(a, b))
		return a->address == b->address ? COMPARE(is_return(a), is_return(b))
						: COMPARE(a->address, b->address);
	if (a->site.action != b->site.action)
		return COMPARE(a->site.action, b->site.action);
	if (!a->site.label || !b->site.label)
		return COMPARE(!a->site.label, !b->site.label);
	return COMPARE(a->site.label->kind, b->site.label->kind);
}

/* Probes go in one by one. In this order, a call whose start is seen has its end seen too. */
enum batch {
	BATCH_RETURNS,
	BATCH_EXITS,
	BATCH_ENTRIES,
	BATCHES,
};

struct batches {
	ARRAY(struct probe) of[BATCHES];
};

static struct probe *add_probe(struct batches *batches, const struct planned_site *planned,
			       size_t index)
{
	const enum batch batch = is_return(planned)			? BATCH_RETURNS
				 : planned->site.action == NATIVE_ENTER ? BATCH_ENTRIES
									: BATCH_EXITS;
	struct probe *probe = array__add(&batches->of[batch]);

	if (probe)
		*probe = (struct probe){
			.address = planned->address,
			.cookie.native = { .hit_kind = planned->hit_kind, .site = index },
		};
	return probe;
}

static bool number_sites(struct native_plan *plan, struct native_calls *calls,
			 struct batches *batches)
{
	const struct planned_site *previous = NULL;
	struct probe *probe = NULL;

	array__sort(&plan->sites, by_probe);
	array__for_each(planned, &plan->sites) {
		const bool shared = previous && same_probe(previous, planned);
		struct native_site *site;

		/* An exit that several functions reach closes them all at once. */
		if (shared && previous->site.action >= NATIVE_EXIT)
			continue;
		site = array__add(&calls->sites);
		if (site && !shared)
			probe = add_probe(batches, planned, calls->sites.count - 1);
		if (!site || !probe)
			return false;
		probe->cookie.native.entries +=
			planned->site.action == NATIVE_ENTER && !is_return(planned);
		if (planned->site.cuda)
			probe->cookie.native.cuda = cuda_entry__index(planned->site.cuda);
		*site = planned->site;
		if (shared)
			site[-1].shares_next = true;
		previous = planned;
	}
	return true;
}

int native_plan__attach(struct native_plan *plan, struct native_calls *calls, struct tracer *tracer,
			int detach_batch, struct execprof_error *error)
{
	struct batches batches = { 0 };
	int status = number_sites(plan, calls, &batches) ? 0 : error__no_memory(error);

	for (int batch = 0; batch < BATCHES; batch++) {
		const struct probe_set set = { plan->binary,
					       batches.of[batch].items,
					       batches.of[batch].count,
					       batch == BATCH_RETURNS,
					       detach_batch,
					       plan->placement };

		if (!status)
			status = tracer__attach(tracer,
						batch == BATCH_RETURNS ? TRACER_NATIVE_RETURN
								       : TRACER_NATIVE,
						&set, error);
		array__free(&batches.of[batch]);
	}
	return status;
}

bool native_plan__has_cuda(const struct native_plan *plan)
{
	array__for_each(planned, &plan->sites) {
		if (planned->site.cuda)
			return true;
	}
	return false;
}

bool native_plan__is_runtime(const struct native_plan *plan)
{
	array__for_each(planned, &plan->sites) {
		if (planned->site.action <= NATIVE_ENTER && !planned->site.in_runtime)
			return false;
	}
	return true;
}

bool native_plan__mark_late(const struct native_plan *plan)
{
	bool any = false;

	array__for_each(planned, &plan->sites) {
		label__mark(planned->site.label, COVERAGE_LATE);
		any |= planned->site.label != NULL;
	}
	return any;
}

void native_plan__finish(struct native_plan *plan)
{
	x86_decoder__free(plan->decoder);
	plan->decoder = NULL;
}

void native_plan__free(struct native_plan *plan)
{
	native_plan__finish(plan);
	array__free(&plan->sites);
	binary__put(plan->binary);
}
