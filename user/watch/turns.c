/* The part of watch/plan.h that hands out the registers. */
#include "watch/plan.h"

#include <errno.h>

#define RECENT_REQUESTS 8

/* A code object that could have a register, with the strongest claim of its stages. */
struct claim {
	uint64_t code;
	int rank; /* the highest goes first */
	uint64_t turn;
	bool component;
	bool held;
};

enum {
	RANK_IDLE = NEED_NONE, /* its pipeline has not run lately, or at all */
	RANK_COMPONENT = NEED_CERTAIN + 1,
	RANK_ROOT,
};

struct auction {
	struct plan *plan;
	ARRAY(struct claim) claims;
	bool crowded; /* there are more classes of pipelines than registers */
	bool failed;
};

static void add_claim(struct auction *auction, struct claim claim)
{
	struct claim *added;

	claim.held = registers__find(&auction->plan->registers, claim.code);
	array__for_each(other, &auction->claims) {
		if (other->code != claim.code)
			continue;
		if (other->rank < claim.rank)
			*other = claim;
		return;
	}
	added = array__add(&auction->claims);
	if (added)
		*added = claim;
	auction->failed |= !added;
}

static bool is_recent(const struct plan *plan, uint64_t request)
{
	return request + RECENT_REQUESTS > plan->requests;
}

static bool claim_for_shape(void *value, void *context)
{
	struct auction *auction = context;
	const struct shape *shape = value;
	const bool active = shape->request && is_recent(auction->plan, shape->request);
	const int rank = active || !auction->crowded ? RANK_ROOT : RANK_IDLE;

	if (shape->way.code)
		add_claim(auction, (struct claim){ shape->way.code, rank });
	return true;
}

static bool claim_for_stage(void *value, void *context)
{
	struct auction *auction = context;
	struct stage *stage = value;
	const enum need need = stage__need(stage);
	const bool recent =
		stage->ran && (!stage->shape || is_recent(auction->plan, stage->request));
	struct claim claim = { .rank = (int)need,
			       .component = stage->label->kind == LABEL_COMPONENT };

	if (need == NEED_NONE || !stage__code(stage, auction->plan))
		return true;
	claim.code = stage->code;
	claim.turn = recent ? stage->turn : 0;
	if (!recent && auction->plan->requests)
		claim.rank = RANK_IDLE;
	if (recent || need >= NEED_LIKELY)
		add_claim(auction, claim);
	return true;
}

static void claim_roots(struct auction *auction)
{
	array__for_each(code, &auction->plan->named)
		add_claim(auction, (struct claim){ *code, RANK_ROOT });
	if (auction->plan->compiler)
		add_claim(auction, (struct claim){ auction->plan->compiler, RANK_ROOT });
	map__filter(&auction->plan->shapes, claim_for_shape, auction);
}

static int by_right(const void *first, const void *second)
{
	const struct claim *a = first, *b = second;
	int order = COMPARE(b->rank, a->rank);

	if (!order)
		order = COMPARE(a->turn, b->turn);
	return order ? order : COMPARE(b->held, a->held);
}

/* Leaves the claims that win at the front. Returns how many are roots. */
static size_t decide(struct auction *auction)
{
	struct plan *plan = auction->plan;
	size_t roots = 0, serious = 0, components = 0;

	claim_roots(auction);
	if (auction->claims.count > plan->registers.count) {
		auction->crowded = true;
		auction->claims.count = 0;
		claim_roots(auction);
	}
	map__filter(&plan->known, claim_for_stage, auction);
	array__for_each(claim, &auction->claims) {
		roots += claim->rank == RANK_ROOT;
		serious += claim->rank >= NEED_LIKELY;
		components += claim->rank >= NEED_LIKELY && claim->component;
	}
	/*
	 * If they are too many, components keep theirs where all of those can. Otherwise a stage
	 * that has had no turn is as good as one that has run.
	 */
	array__for_each(claim, &auction->claims) {
		if (serious <= plan->registers.count || claim->rank < NEED_LIKELY ||
		    claim->rank == RANK_ROOT)
			continue;
		claim->rank = claim->component && roots + components <= plan->registers.count
				      ? RANK_COMPONENT
				      : NEED_LIKELY;
	}
	array__sort(&auction->claims, by_right);
	if (auction->claims.count > plan->registers.count)
		auction->claims.count = plan->registers.count;
	return roots;
}

static bool has_won(const struct auction *auction, uint64_t code)
{
	array__for_each(claim, &auction->claims) {
		if (claim->code == code)
			return true;
	}
	return false;
}

struct eviction {
	uint64_t code;
	bool blind; /* uprobes do not stand in */
	bool for_good;
};

static bool evict_stage(void *value, void *context)
{
	const struct eviction *eviction = context;
	struct stage *stage = value;

	if (stage->code == eviction->code) {
		stage->lacked |= stage->ran && eviction->blind;
		stage->resolved &= !eviction->for_good;
	}
	return true;
}

static void evict(struct plan *plan, uint64_t code, bool for_good)
{
	struct eviction eviction = { code, plan->exact_until_ns != UINT64_MAX, for_good };

	if (code)
		map__filter(&plan->known, evict_stage, &eviction);
}

void plan__lose_call(struct plan *plan, uint64_t code)
{
	evict(plan, code, false);
}

/* Returns 0 also if the claim has to wait, and then leaves the plan stale. */
static int grant(struct auction *auction, const struct claim *claim,
		 bool (*is_running)(uint64_t code, void *context), void *context)
{
	struct plan *plan = auction->plan;
	const struct watch_register *items = plan->registers.items;
	size_t chosen = plan->registers.count;

	for (size_t i = 0; i < plan->registers.count; i++) {
		const uint64_t code = items[i].code;

		if (!code || (!has_won(auction, code) &&
			      (claim->rank == RANK_ROOT || !is_running(code, context))))
			chosen = i;
		if (!code)
			break;
	}
	if (chosen == plan->registers.count) {
		plan->stale = true;
		return 0;
	}
	evict(plan, items[chosen].code, false);
	return registers__assign(&plan->registers, chosen, claim->code,
				 plan__is_root(plan, claim->code));
}

static bool note_shapes_lack(void *value, void *context)
{
	const struct plan *plan = context;
	struct shape *shape = value;

	shape->lacked |= !registers__find(&plan->registers, shape->way.code);
	return true;
}

void plan__note_unwatched_shapes(struct plan *plan)
{
	if (plan->exact_until_ns != UINT64_MAX)
		map__filter(&plan->shapes, note_shapes_lack, plan);
}

int plan__apply(struct plan *plan, bool (*is_running)(uint64_t code, void *context), void *context)
{
	struct auction auction = { .plan = plan };
	int status = decide(&auction) > plan->registers.count ? -E2BIG : 0;

	plan->stale = false;
	array__for_each(claim, &auction.claims) {
		if (!status && !claim->held)
			status = grant(&auction, claim, is_running, context);
	}
	array__free(&auction.claims);
	plan->stale |= status != 0;
	plan__note_unwatched_shapes(plan);
	return auction.failed ? -ENOMEM : status;
}

static bool is_shapes_root(void *value, void *context)
{
	const struct shape *shape = value;
	uint64_t *code = context;

	if (shape->way.code == *code)
		*code = 0;
	return true;
}

bool plan__is_root(struct plan *plan, uint64_t code)
{
	if (code == plan->compiler)
		return true;
	array__for_each(named, &plan->named) {
		if (*named == code)
			return true;
	}
	map__filter(&plan->shapes, is_shapes_root, &code);
	return !code;
}

bool plan__shun(struct plan *plan, uint64_t code)
{
	const struct watch_register *held = registers__find(&plan->registers, code);

	if (plan__is_root(plan, code) || !map__put_id(&plan->busy, code, plan))
		return false;
	evict(plan, code, true);
	registers__release(&plan->registers, held - plan->registers.items);
	plan->stale = true;
	return true;
}
