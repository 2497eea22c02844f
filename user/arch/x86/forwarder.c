#include "arch/x86/forwarder.h"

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

static bool add_refusal(struct forwarder *forwarder, const struct insn *ret)
{
	if (!ret || forwarder->refusal_count == FORWARDER_REFUSALS_MAX)
		return false;
	forwarder->refusals[forwarder->refusal_count++] = ret;
	return true;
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

bool forwarder__match(struct forwarder *forwarder, const struct region *function)
{
	bool has_called = false;

	*forwarder = (struct forwarder){ 0 };
	array__for_each(insn, &function->insns) {
		if (insn->flow == X86_BRANCH && has_called) {
			forwarder->branch = insn;
			return returns_on_success(function, insn) && !may_retry(function, insn);
		}
		if (insn->flow == X86_BRANCH) {
			if (!add_refusal(forwarder, straight_return(function, insn->target)))
				return false;
		} else if (insn->flow == X86_CALL && !insn->target && !has_called) {
			has_called = true;
		} else if (insn->flow != X86_NEXT || insn->loses_stack ||
			   (has_called && insn->writes & 1U << X86_RAX)) {
			return false;
		}
		forwarder->stack_growth += insn->stack_growth;
	}
	return false;
}
