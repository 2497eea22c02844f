/* The calls that a function makes through pointers, and the cheap places just before them. */
#include "arch/x86/reach.h"

static bool add_approach(struct indirect_call *call, const struct insn *insn, int condition)
{
	if (call->approach_count == APPROACHES_MAX || !insn->probeable ||
	    (insn->flow == X86_BRANCH && !insn->emulated))
		return false;
	call->approaches[call->approach_count++] = insn__site(insn, condition, 0);
	return true;
}

static bool add_jumps_to(struct indirect_call *call, const struct reach *reach, uint64_t address)
{
	array__for_each(region, reach) {
		array__for_each(insn, &region->insns) {
			if (insn__is_jump(insn) && insn->target == address &&
			    !add_approach(call, insn, insn->condition))
				return false;
		}
	}
	return true;
}

/* The region's one jump through a pointer, or NULL. */
static const struct insn *only_switch(const struct region *region)
{
	const struct insn *found = NULL;

	array__for_each(insn, &region->insns) {
		if (insn->flow != X86_JUMP || insn->target)
			continue;
		if (found)
			return NULL;
		found = insn;
	}
	return found;
}

/*
 * Walks back over straight code, and takes each jump into it. A stretch that no jump is seen to
 * lead to is padding, or else a case of a switch. The walk then goes on from `dispatch`, the jump
 * of that switch, unless that is NULL.
 */
/* NOLINTNEXTLINE(misc-no-recursion): once */
static bool find_approaches(struct indirect_call *call, const struct reach *reach,
			    const struct region *region, const struct insn *insn,
			    const struct insn *dispatch)
{
	bool only_padding = true; /* since the latest target of a jump */

	for (; insn > region->insns.items; insn--) {
		const struct insn *before = insn - 1;
		const size_t count = call->approach_count;

		if (!add_jumps_to(call, reach, insn->address))
			return false;
		only_padding = call->approach_count > count || (only_padding && insn->pads);
		if (before->flow == X86_BRANCH)
			return before->target != insn->address &&
			       add_approach(call, before, X86_NEGATED(before->condition));
		if (before->flow == X86_CALL)
			return call->approach_count == count &&
			       add_approach(call, insn, CONDITION_ALWAYS);
		if (before->flow != X86_NEXT && dispatch && !call->approach_count)
			return find_approaches(call, reach, region, dispatch, NULL);
		if (before->flow != X86_NEXT)
			return only_padding;
		if (before->stack_growth || before->loses_stack)
			return false;
	}
	return false;
}

void indirect_call__approach_directly(struct indirect_call *call)
{
	call->approaches[0] = (struct site){ call->address, HIT_STEPPED, CONDITION_ALWAYS };
	call->approach_count = 1;
}

static void describe(struct indirect_call *call, const struct reach *reach,
		     const struct region *region, const struct insn *insn)
{
	struct x86_operand via = insn->to; /* where the callee's address comes from */

	*call = (struct indirect_call){ insn->address, insn->next, region->end };
	if (!find_approaches(call, reach, region, insn, only_switch(region)))
		indirect_call__approach_directly(call);
	while (insn > region->insns.items && (--insn)->flow == X86_NEXT) {
		call->arguments |= x86__arguments_among(insn->writes);
		if (via.kind == X86_REGISTER && insn->writes & 1U << via.reg)
			via = insn->copies ? insn->from : (struct x86_operand){ X86_OTHER };
	}
	call->from_array = via.kind == X86_MEMORY && via.indexed;
	call->table_offset = via.kind == X86_MEMORY && !via.indexed ? via.offset : -1;
}

const char *indirect_calls__find(struct indirect_calls *calls, struct decoder *decoder,
				 uint64_t address, uint64_t size)
{
	struct reach reach = { .decoder = decoder };
	const char *obstacle =
		decoder && reach__explore(&reach, address, size) ? NULL : REACH_UNDECODED;

	array__for_each(region, &reach) {
		array__for_each(insn, &region->insns) {
			struct indirect_call *call;

			if (insn->flow != X86_CALL || insn->target || !insn->probeable)
				continue;
			call = array__add(calls);
			if (call)
				describe(call, &reach, region, insn);
			else
				obstacle = "out of memory";
		}
	}
	reach__free(&reach);
	return obstacle;
}
