/*
 * Cheap places that show a function returning.
 *
 * The kernel single-steps a `ret`, at several times the cost of a jump, which it emulates. So the
 * search walks back from each `ret` through straight code, and probes every jump that leads into
 * it.
 */
#include "arch/x86/reach.h"
#include "base/map.h"

#define STEPS_MAX 256

struct search {
	struct sites *sites;
	struct reach reach;
	struct map reached; /* the instructions that control can get to, by address */
	bool failed;
};

static const struct insn *insn_at(const struct search *search, uint64_t address)
{
	reach__for_each(region, &search->reach) {
		array__for_each(insn, &region->insns) {
			if (insn->address == address)
				return insn;
		}
	}
	return NULL;
}

static bool falls_through(const struct insn *insn)
{
	return insn->flow == X86_NEXT || insn->flow == X86_BRANCH || insn->flow == X86_CALL;
}

/* Padding and other functions' cold parts lie among its code, and must not pass for ways in. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each jump */
static void follow(struct search *search, const struct insn *insn)
{
	while (insn && !map__get_id(&search->reached, insn->address) && !search->failed) {
		search->failed = !map__put_id(&search->reached, insn->address, (void *)insn);
		if (insn__is_jump(insn)) {
			const struct insn *target = insn_at(search, insn->target);

			search->failed |= !target; /* a tail call, which would return unseen */
			follow(search, target);
		}
		insn = falls_through(insn) ? insn_at(search, insn->next) : NULL;
	}
}

static void add_site(struct search *search, const struct insn *insn, int condition, int depth)
{
	struct site *site;

	array__for_each(known, search->sites) {
		if (known->address == insn->address) { /* both of its arms return */
			known->condition = CONDITION_ALWAYS;
			return;
		}
	}
	site = insn->probeable ? array__add(search->sites) : NULL;
	if (site)
		*site = insn__site(insn, condition, depth);
	search->failed |= !site;
}

struct arrival {
	struct search *search;
	const struct insn *at;
	int depth;
	const struct insn *before; /* the instruction that falls through to it, or NULL */
	bool all_emulated;	   /* the jumps to it */
};

static bool find_ways_in(void *value, void *context)
{
	const struct insn *insn = value;
	struct arrival *arrival = context;

	if (insn->next == arrival->at->address && falls_through(insn))
		arrival->before = insn;
	if (insn__is_jump(insn) && insn->target == arrival->at->address)
		arrival->all_emulated &= insn->emulated;
	return true;
}

static bool probe_jump(void *value, void *context)
{
	const struct insn *insn = value;
	const struct arrival *arrival = context;

	if (insn__is_jump(insn) && insn->target == arrival->at->address)
		add_site(arrival->search, insn, insn->condition, arrival->depth);
	return true;
}

/* Walks back from a `ret` through straight code, and probes each way into that. */
static void cover(struct search *search, const struct insn *ret)
{
	struct arrival arrival = { search, ret };

	for (int step = 0; step < STEPS_MAX; step++) {
		const struct insn *before;

		arrival.before = NULL;
		arrival.all_emulated = true;
		map__filter(&search->reached, find_ways_in, &arrival);
		before = arrival.before;
		if (!arrival.all_emulated ||
		    (before && (before->flow == X86_CALL || before->loses_stack ||
				(before->flow == X86_BRANCH && !before->emulated))))
			break;
		map__filter(&search->reached, probe_jump, &arrival);
		if (before && before->flow == X86_BRANCH) /* the low bit negates a condition */
			add_site(search, before, before->condition ^ 1, arrival.depth);
		if (!before || before->flow == X86_BRANCH)
			return;
		arrival.at = before;
		arrival.depth -= before->stack_growth;
	}
	add_site(search, arrival.at, CONDITION_ALWAYS, arrival.depth);
}

bool body__find_early_exits(struct decoder *decoder, uint64_t address, struct sites *exits)
{
	struct search search = { exits, { .decoder = decoder } };

	search.failed = !reach__explore(&search.reach, address, 0);
	follow(&search, insn_at(&search, address));
	reach__for_each(region, &search.reach) {
		array__for_each(insn, &region->insns) {
			if (insn->flow == X86_RETURN && map__get_id(&search.reached, insn->address))
				cover(&search, insn);
		}
	}
	map__clear(&search.reached, NULL);
	reach__free(&search.reach);
	return !search.failed && exits->count;
}
