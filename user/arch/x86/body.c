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

#include "arch/x86/reach.h"

#define CALLEES_MAX 16 /* examined in all, to prove one function safe */
#define REFUSALS_MAX 4 /* the rets of a forwarder that are reached without its call */
#define DEPTH_UNKNOWN INT64_MIN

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
	array__for_each(region, reach) {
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

static const char *find_exits(struct body *body, const struct reach *reach)
{
	array__for_each(region, reach) {
		array__for_each(insn, &region->insns) {
			struct site exit = insn__site(insn, insn->condition, 0);

			exit.tail_call = is_tail_call(reach, region, insn);
			exit.own = region == reach->items;
			if (insn->flow != X86_RETURN && !exit.tail_call)
				continue;
			if (!insn->probeable || (insn->flow == X86_BRANCH && !insn->emulated))
				return "it ends in an instruction that the kernel cannot probe";
			if (!array__push(&body->exits, exit))
				return "out of memory";
		}
	}
	return NULL;
}

/* The ret that the code at `address` runs into with no jump or call on the way, or NULL. */
static const struct insn *straight_return(const struct region *function, uint64_t address)
{
	const struct insn *insn = region__insn_at(function, address);

	while (insn && insn->flow == X86_NEXT)
		insn = region__insn_at(function, insn->next);
	return insn && insn->flow == X86_RETURN && insn->probeable ? insn : NULL;
}

static bool is_eax(const struct x86_operand *operand)
{
	return operand->kind == X86_REGISTER && operand->reg == X86_RAX && operand->size == 4;
}

/* Whether the branch follows `test %eax, %eax`, and goes straight to a ret for a status of 0. */
static bool returns_on_success(const struct region *function, const struct insn *branch)
{
	const struct insn *test = branch - 1;

	if (!branch->emulated || test->compares || !is_eax(&test->to) || !is_eax(&test->from))
		return false;
	if (branch->condition == X86_IF_EQUAL)
		return straight_return(function, branch->target);
	return branch->condition == X86_IF_NOT_EQUAL && straight_return(function, branch->next);
}

/* A jump back to before the branch could repeat the call. */
static bool may_retry(const struct region *function, const struct insn *branch)
{
	array__for_each(insn, &function->insns) {
		if (insn->address >= branch->address && insn__is_jump(insn) &&
		    insn->target >= function->start && insn->target <= branch->address)
			return true;
	}
	return false;
}

/*
 * A cheap exit for a function that passes its call on through a pointer and returns the status, as
 * the entry points of CUDA's driver do from release 575:
 *
 *		cmp	...		; has the driver shut down?
 *		je	refuse
 *		call	*pointer	; the work
 *		test	%eax, %eax
 *		jne	log_failure	; <- the probe
 *		leave
 *		ret
 *	refuse:	mov	$4, %eax
 *		ret			; <- and one here
 *
 * The kernel single-steps a probed ret, which costs several times as much as a branch, which it
 * emulates. At that branch the work is over and its status is in eax, so it serves as the exit.
 * A call may pass the branch and then a refusal's ret. Only the first hit counts.
 *
 * False if the function has another form.
 */
static bool find_forwarder_exits(struct sites *exits, const struct region *function)
{
	bool has_called = false;
	int stack_growth = 0;

	array__for_each(insn, &function->insns) {
		if (insn->flow == X86_BRANCH && has_called)
			return returns_on_success(function, insn) && !may_retry(function, insn) &&
			       array__push(exits, insn__site(insn, CONDITION_ALWAYS, stack_growth));
		if (insn->flow == X86_BRANCH) {
			const struct insn *refusal = straight_return(function, insn->target);

			if (!refusal || exits->count == REFUSALS_MAX ||
			    !array__push(exits, insn__site(refusal, CONDITION_ALWAYS, 0)))
				return false;
		} else if (insn->flow == X86_CALL && !insn->target && !has_called) {
			has_called = true;
		} else if (insn->flow != X86_NEXT || insn->loses_stack ||
			   (has_called && insn->writes & 1U << X86_RAX)) {
			return false;
		}
		stack_growth += insn->stack_growth;
	}
	return false;
}

/* Returns the first address after the entry that a jump leads to. */
static uint64_t survey_jumps(struct body *body, const struct reach *reach)
{
	const struct region *own = reach->items;
	uint64_t first_target = own->end;

	body->jumps_on = reach->count > 1;
	array__for_each(region, reach) {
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
	const uint64_t start = reach->items[0].start, limit = survey_jumps(body, reach);
	int budget = CALLEES_MAX;

	if (!body->loops && returns == BODY_RETURN_IF_SAFE && is_closed(reach, &budget))
		body->use_uretprobe = place__entry(reach->decoder, start, limit,
						   MAX(keeping, PLACE_WITH_STACK), &body->entry);
	if (body->use_uretprobe)
		return NULL;
	if (!place__entry(reach->decoder, start, limit, keeping, &body->entry))
		return "it begins with instructions that the kernel cannot probe";
	if (returns == BODY_RETURN_FORWARDED && find_forwarder_exits(&body->exits, reach->items))
		return NULL;
	body->exits.count = 0;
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
