#include "native/plan.h"

#include "attach/kernel.h"
#include "base/clock.h"
#include "base/error.h"

#define NO_MEMORY "out of memory"

struct decoder *native_plan__decoder(struct native_plan *plan)
{
	if (!plan->decoder)
		plan->decoder = decoder__new(plan->binary);
	return plan->decoder;
}

static bool add(struct native_plan *plan, uint64_t address, enum hit_kind hit_kind,
		struct native_site site)
{
	return array__push(&plan->sites, (struct planned_site){ address, hit_kind, site });
}

bool native_plan__add_site(struct native_plan *plan, const struct site *place,
			   struct native_site hook, bool is_entry)
{
	hook.key_offset += place->stack_growth;
	hook.condition = place->condition;
	return array__push(&plan->sites, (struct planned_site){ place->address, place->hit_kind,
								hook, is_entry });
}

static bool add_entry(struct native_plan *plan, const struct site *place, struct native_site entry)
{
	return native_plan__add_site(plan, place, entry, true);
}

/* `entry` has what the code does not tell. */
static bool add_body(struct native_plan *plan, struct native_site entry, const struct body *body)
{
	entry.loops = body->loops;
	entry.jumps_on = body->jumps_on;
	if (body->use_uretprobe && !add(plan, body->entry.address, HIT_RETURN, native_site_return))
		return false;
	array__for_each(exit, &body->exits) {
		const struct native_site site = {
			.action = exit->tail_call ? NATIVE_TAIL_CALL : NATIVE_EXIT,
			.label = exit->own ? entry.label : NULL,
			.key_offset = exit->stack_growth,
			.condition = exit->condition,
		};

		if (!add(plan, exit->address, exit->hit_kind, site))
			return false;
	}
	return add_entry(plan, &body->entry, entry);
}

static const char *analyse(struct native_plan *plan, const struct symbol *symbol,
			   enum body_returns returns, enum place_keeping keeping, struct body *body)
{
	if (!native_plan__decoder(plan))
		return NO_MEMORY;
	return body__analyse(body, plan->decoder, symbol->address, symbol->size, returns, keeping);
}

/* Go moves its stacks, and reads the return addresses on them. */
static bool is_go(const struct binary *binary)
{
	return binary__section(binary, ".go.buildinfo") || binary__section(binary, ".gopclntab");
}

static enum body_returns choose_returns(const struct native_plan *plan, bool is_api)
{
	if (is_api)
		return BODY_RETURN_FORWARDED;
	if (is_go(plan->binary) || kernel__filters_uretprobes())
		return BODY_RETURN_NEVER;
	return BODY_RETURN_IF_SAFE;
}

const char *native_plan__add_function(struct native_plan *plan, const struct symbol *symbol,
				      struct native_site entry, bool is_api)
{
	CLEANUP(body__free) struct body body = { .loops = false };
	const char *obstacle = analyse(plan, symbol, choose_returns(plan, is_api),
				       is_api ? PLACE_WITH_ARGUMENTS : PLACE_ANYHOW, &body);

	if (!obstacle && !add_body(plan, entry, &body))
		return NO_MEMORY;
	return obstacle;
}

static bool add_exit_hooks(struct native_plan *plan, const struct body *body,
			   struct native_site hook)
{
	hook.key_offset = 0;
	array__for_each(exit, &body->exits) {
		hook.condition = exit->condition;
		hook.is_tail_call = exit->tail_call;
		if (!(exit->tail_call && hook.returns_only) &&
		    !add(plan, exit->address, exit->hit_kind, hook))
			return false;
	}
	return true;
}

const char *native_plan__add_hooks(struct native_plan *plan, const struct symbol *symbol,
				   struct native_site entry, const struct native_site *exit)
{
	CLEANUP(body__free) struct body body = { .loops = false };
	const char *obstacle =
		analyse(plan, symbol, BODY_RETURN_NEVER, PLACE_WITH_ARGUMENTS, &body);

	entry.jumps_on = body.jumps_on;
	if (!obstacle &&
	    ((exit && !add_exit_hooks(plan, &body, *exit)) || !add_entry(plan, &body.entry, entry)))
		return NO_MEMORY;
	return obstacle;
}

const char *native_plan__add_return(struct native_plan *plan, const struct symbol *symbol,
				    struct native_site exit)
{
	CLEANUP(body__free) struct body body = { .loops = false };
	const char *obstacle = analyse(plan, symbol, BODY_RETURN_NEVER, PLACE_ANYHOW, &body);

	exit.returns_only = true;
	if (!obstacle && !add_exit_hooks(plan, &body, exit))
		return NO_MEMORY;
	return obstacle;
}

const char *native_plan__add_call(struct native_plan *plan, const struct indirect_call *call,
				  struct native_site before, struct native_site after)
{
	struct site back;

	if (!place__entry(plan->decoder, call->next, call->limit, PLACE_ANYHOW, &back))
		return "a call in it is followed by instructions that the kernel cannot probe";
	before.key_offset = -ARCH_RETURN_ADDRESS_BYTES;
	before.jumps_on = true; /* a pattern may name the callee */
	after.key_offset = -ARCH_RETURN_ADDRESS_BYTES + back.stack_growth;
	after.condition = CONDITION_ALWAYS;
	for (size_t i = 0; i < call->approach_count; i++) {
		if (!add_entry(plan, &call->approaches[i], before))
			return NO_MEMORY;
	}
	return add(plan, back.address, back.hit_kind, after) ? NULL : NO_MEMORY;
}

void native_plan__add_unwinder(struct native_plan *plan, enum native_action action,
			       uint64_t address)
{
	struct site entry;

	if (native_plan__decoder(plan) &&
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

/* Puts sites that share a probe side by side: an entry before an exit, one with a label first. */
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

/* The probes of each program: the exits, and the entries. */
struct batches {
	ARRAY(struct probe) of[2][TRACER_PROGRAMS];
};

static enum tracer_program program_of(const struct planned_site *planned)
{
	if (planned->site.reading)
		return planned->site.runtime->ops->program;
	return is_return(planned) ? TRACER_NATIVE_RETURN : TRACER_NATIVE;
}

static struct probe *add_probe(struct batches *batches, const struct planned_site *planned,
			       size_t index)
{
	const union cookie cookie = { .native = { .hit_kind = planned->hit_kind,
						  .reading = planned->site.reading,
						  .site = index } };

	return array__push(&batches->of[planned->is_entry][program_of(planned)],
			   (struct probe){ planned->address, cookie });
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
		probe->cookie.native.entries += planned->is_entry && planned->site.label;
		if (planned->site.signature)
			probe->cookie.native.signature = planned->site.signature;
		*site = planned->site;
		site->is_stepped = planned->hit_kind == HIT_STEPPED;
		if (shared)
			site[-1].shares_next = true;
		previous = planned;
	}
	return true;
}

/*
 * Probes go in one by one. Exits come first, so that a call whose start is seen has its end seen
 * too. The runtimes' programs, which have the higher numbers, come before plain functions, so that
 * all that happens inside such a call is seen.
 */
int native_plan__attach(struct native_plan *plan, struct native_calls *calls, struct tracer *tracer,
			struct execprof_error *error)
{
	const uint32_t *hit_ns = tracer__costs(tracer)->hit_ns;
	struct batches batches = { 0 };
	int status = number_sites(plan, calls, &batches) ? 0 : error__no_memory(error);

	calls->step_ns = since(hit_ns[HIT_EMULATED], hit_ns[HIT_STEPPED]);
	for (int is_entry = 0; is_entry <= 1; is_entry++) {
		for (int program = TRACER_PROGRAMS; program--;) {
			typeof(batches.of[0][0]) *probes = &batches.of[is_entry][program];
			const struct probe_set set = {
				plan->binary,  probes->items,
				probes->count, program == TRACER_NATIVE_RETURN,
				plan->batch,   plan->placement
			};

			if (!status && set.count)
				status = tracer__attach(tracer, program, &set, error);
			array__free(probes);
		}
	}
	return status;
}

bool native_plan__has_runtime(const struct native_plan *plan, const struct runtime *runtime)
{
	array__for_each(planned, &plan->sites) {
		if (planned->site.runtime == runtime)
			return true;
	}
	return false;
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

void native_plan__free(struct native_plan *plan)
{
	decoder__free(plan->decoder);
	array__free(&plan->sites);
	binary__put(plan->binary);
}
