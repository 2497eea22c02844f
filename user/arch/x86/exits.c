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

static bool falls_through(const struct insn *insn)
{
	return insn->flow == X86_NEXT || insn->flow == X86_BRANCH || insn->flow == X86_CALL;
}

/* Padding and other functions' cold parts lie among the code, and must not pass for ways in. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each jump */
static void follow(struct search *search, const struct insn *insn)
{
	while (insn && !map__get_id(&search->reached, insn->address) && !search->failed) {
		search->failed = !map__put_id(&search->reached, insn->address, (void *)insn);
		if (insn__is_jump(insn)) {
			const struct insn *target = reach__insn_at(&search->reach, insn->target);

			search->failed |= !target; /* a tail call, which would return unseen */
			follow(search, target);
		}
		insn = falls_through(insn) ? reach__insn_at(&search->reach, insn->next) : NULL;
	}
}

static void add_site(struct search *search, const struct insn *insn, int condition, int depth)
{
	array__for_each(known, search->sites) {
		if (known->address == insn->address) { /* both of its arms return */
			known->condition = CONDITION_ALWAYS;
			return;
		}
	}
	if (!insn->probeable || !array__push(search->sites, insn__site(insn, condition, depth)))
		search->failed = true;
}

static bool jumps_to(const struct insn *insn, const struct insn *target)
{
	return insn__is_jump(insn) && insn->target == target->address;
}

/* Walks back from a `ret` through straight code, and probes each way into that. */
static void cover(struct search *search, const struct insn *at)
{
	int depth = 0;

	for (int step = 0; step < STEPS_MAX; step++) {
		const struct insn *before = NULL; /* the instruction that falls through to `at` */
		bool jumps_are_emulated = true;

		map__for_each(const struct insn, insn, &search->reached) {
			if (insn->next == at->address && falls_through(insn))
				before = insn;
			jumps_are_emulated &= !jumps_to(insn, at) || insn->emulated;
		}
		if (!jumps_are_emulated ||
		    (before && (before->flow == X86_CALL || before->loses_stack ||
				(before->flow == X86_BRANCH && !before->emulated))))
			break;
		map__for_each(const struct insn, insn, &search->reached) {
			if (jumps_to(insn, at))
				add_site(search, insn, insn->condition, depth);
		}
		if (before && before->flow == X86_BRANCH)
			add_site(search, before, X86_NEGATED(before->condition), depth);
		if (!before || before->flow == X86_BRANCH)
			return;
		at = before;
		depth -= before->stack_growth;
	}
	add_site(search, at, CONDITION_ALWAYS, depth);
}

bool body__find_early_exits(struct decoder *decoder, uint64_t address, struct sites *exits)
{
	struct search search = { exits, { .decoder = decoder } };

	search.failed = !reach__explore(&search.reach, address, 0);
	follow(&search, reach__insn_at(&search.reach, address));
	array__for_each(region, &search.reach) {
		array__for_each(insn, &region->insns) {
			if (insn->flow == X86_RETURN && map__get_id(&search.reached, insn->address))
				cover(&search, insn);
		}
	}
	map__clear(&search.reached, NULL);
	reach__free(&search.reach);
	return !search.failed && exits->count;
}
