/*
 * Where to probe a native function so as to see each call begin and end, without harming it.
 *
 * A uretprobe is cheap, but it swaps the return address on the stack, where unwinding then stops.
 * An exception kills the process, and a cancelled thread keeps its locks. So a uretprobe is used
 * only when the code shows that the call makes no system call, runs no unknown code and switches no
 * stack. Otherwise every way out gets a probe of its own: in the function, in the cold parts split
 * off from it, and in the functions of the same file that it jumps to.
 */
#include <sys/param.h>

#include "arch/x86/forwarder.h"

#define CALLEES_MAX 16 /* examined in all, to prove one function safe */
#define DEPTH_UNKNOWN INT64_MIN
#define NO_MEMORY "out of memory"

/* The forms that gcc and clang give the jump of a switch. */
static bool is_switch(const struct region *region, const struct insn *jump)
{
	const struct x86_operand *via = &jump->to;

	if (jump->untracked || (via->indexed && via->reg == X86_NO_REGISTER))
		return true;
	for (const struct insn *insn = jump; via->kind == X86_REGISTER;) {
		if (insn == region->insns.items || (--insn)->flow != X86_NEXT)
			break;
		if (insn->writes & 1U << via->reg)
			return insn->adds;
	}
	return false;
}

static bool is_tail_call(const struct reach *reach, const struct region *region,
			 const struct insn *insn)
{
	if (!insn__is_jump(insn))
		return false;
	return insn->target ? !reach__insn_at(reach, insn->target) : !is_switch(region, insn);
}

static bool is_return_address(const struct x86_operand *operand, int64_t depth, int64_t rbp_depth)
{
	if (operand->kind != X86_MEMORY || operand->indexed)
		return false;
	return (operand->reg == X86_RSP && operand->offset == depth) ||
	       (operand->reg == X86_RBP && operand->offset == rbp_depth);
}

/* Whether the code reads its own return address or takes another stack, as setjmp and fibers do. */
static bool meddles_with_stack(const struct region *region)
{
	int64_t depth = 0, deepest = 0, rbp_depth = DEPTH_UNKNOWN;

	array__for_each(insn, &region->insns) {
		const bool sets_rsp =
			insn->copies && insn->to.kind == X86_REGISTER && insn->to.reg == X86_RSP;
		const bool from_rbp = insn->from.kind == X86_REGISTER && insn->from.reg == X86_RBP;

		if (is_return_address(&insn->to, depth, rbp_depth) ||
		    is_return_address(&insn->from, depth, rbp_depth) || (sets_rsp && !from_rbp))
			return true;
		if (insn->copies && insn->to.kind == X86_REGISTER && insn->to.reg == X86_RBP &&
		    insn->from.kind == X86_REGISTER && insn->from.reg == X86_RSP)
			rbp_depth = depth;
		if (depth == DEPTH_UNKNOWN || insn->loses_stack) {
			depth = DEPTH_UNKNOWN;
			continue;
		}
		depth += insn->stack_growth;
		if (depth < 0)
			return true;
		deepest = MAX(deepest, depth);
		if (insn->flow == X86_RETURN) /* what follows was jumped to from inside the frame */
			depth = deepest;
	}
	return false;
}

static bool callee_is_closed(struct decoder *decoder, uint64_t address, int *budget);

/* Whether all that a call can run is in plain sight, and simply returns. */
static bool is_closed(const struct reach *reach, int *budget) /* NOLINT(misc-no-recursion) */
{
	reach__for_each(region, reach) {
		if (meddles_with_stack(region))
			return false;
		array__for_each(insn, &region->insns) {
			if (insn->flow == X86_SYSCALL || is_tail_call(reach, region, insn))
				return false;
			if (insn->flow == X86_CALL &&
			    !callee_is_closed(reach->decoder, insn->target, budget))
				return false;
		}
	}
	return true;
}

/* Recursion exhausts the budget, and rightly so: the kernel keeps only 64 pending returns. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool callee_is_closed(struct decoder *decoder, uint64_t address, int *budget)
{
	struct reach reach = { .decoder = decoder };
	bool closed = address && (*budget)-- > 0 && reach__explore(&reach, address, 0) &&
		      is_closed(&reach, budget);

	reach__free(&reach);
	return closed;
}

static bool add_exit(struct body *body, struct site exit)
{
	struct site *slot = array__add(&body->exits);

	if (slot)
		*slot = exit;
	return slot;
}

static const char *find_exits(struct body *body, const struct reach *reach)
{
	reach__for_each(region, reach) {
		array__for_each(insn, &region->insns) {
			struct site exit = insn__site(insn, insn->condition, 0);

			exit.tail_call = is_tail_call(reach, region, insn);
			exit.own = region == reach->regions;
			if (insn->flow != X86_RETURN && !exit.tail_call)
				continue;
			if (!insn->probeable || (insn->flow == X86_BRANCH && !insn->emulated))
				return "it ends in an instruction that the kernel cannot probe";
			if (!add_exit(body, exit))
				return NO_MEMORY;
		}
	}
	return NULL;
}

/* A call may pass the branch and then a refusal's ret. Only the first hit counts. */
static const char *add_forwarder_exits(struct body *body, const struct forwarder *forwarder)
{
	const struct site exit =
		insn__site(forwarder->branch, CONDITION_ALWAYS, forwarder->stack_growth);

	for (size_t i = 0; i < forwarder->refusal_count; i++) {
		if (!add_exit(body, insn__site(forwarder->refusals[i], CONDITION_ALWAYS, 0)))
			return NO_MEMORY;
	}
	return add_exit(body, exit) ? NULL : NO_MEMORY;
}

/* Returns the first address after the entry that a jump leads to. */
static uint64_t survey_jumps(struct body *body, const struct reach *reach)
{
	const struct region *own = reach->regions;
	uint64_t first_target = own->end;

	body->jumps_on = reach->count > 1;
	reach__for_each(region, reach) {
		array__for_each(insn, &region->insns) {
			if (!insn__is_jump(insn))
				continue;
			body->loops |= insn->target == own->start;
			body->jumps_on |= is_tail_call(reach, region, insn);
			if (insn->target > own->start)
				first_target = MIN(first_target, insn->target);
		}
	}
	return first_target;
}

static const char *plan(struct body *body, const struct reach *reach, enum body_returns returns,
			enum place_keeping keeping)
{
	const uint64_t start = reach->regions[0].start, limit = survey_jumps(body, reach);
	struct forwarder forwarder;
	int budget = CALLEES_MAX;

	if (!body->loops && returns == BODY_RETURN_IF_SAFE && is_closed(reach, &budget))
		body->use_uretprobe = place__entry(reach->decoder, start, limit,
						   MAX(keeping, PLACE_WITH_STACK), &body->entry);
	if (body->use_uretprobe)
		return NULL;
	if (!place__entry(reach->decoder, start, limit, keeping, &body->entry))
		return "it begins with instructions that the kernel cannot probe";
	if (returns == BODY_RETURN_FORWARDED && forwarder__match(&forwarder, reach->regions))
		return add_forwarder_exits(body, &forwarder);
	return find_exits(body, reach);
}

const char *body__analyse(struct body *body, struct decoder *decoder, uint64_t address,
			  uint64_t size, enum body_returns returns, enum place_keeping keeping)
{
	const char *obstacle = REACH_UNDECODED;
	struct reach reach = { decoder, .follows_pointers = returns == BODY_RETURN_FORWARDED };

	*body = (struct body){ .loops = false };
	if (reach__explore(&reach, address, size))
		obstacle = plan(body, &reach, returns, keeping);
	reach__free(&reach);
	return obstacle;
}

void body__free(struct body *body)
{
	array__free(&body->exits);
}
