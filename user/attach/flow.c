#include "attach/flow.h"

#include "base/map.h"

#define INSNS_MAX 20000
#define CHAIN_INSNS_MAX 16

void flow__for_each(struct x86_decoder *decoder, uint64_t address,
		    bool (*visit)(const struct insn *insn, void *context), void *context)
{
	ARRAY(uint64_t) branches = { 0 };
	struct map seen = { 0 };
	struct insn insn;
	size_t followed = 0;
	uint64_t *branch;

	while (map__count(&seen) < INSNS_MAX) {
		if (map__get_id(&seen, address) || !x86__decode(decoder, address, &insn) ||
		    !map__put_id(&seen, address, &seen)) {
			if (followed == branches.count)
				break;
			address = branches.items[followed++];
			continue;
		}
		if (!visit(&insn, context))
			break;
		if (insn.flow == X86_BRANCH && (branch = array__add(&branches)))
			*branch = insn.target;
		address = insn.flow == X86_JUMP || insn.flow == X86_RETURN || insn.flow == X86_TRAP
				  ? insn.target
				  : insn.next;
	}
	map__clear(&seen, NULL);
	array__free(&branches);
}

bool flow__calls(struct x86_decoder *decoder, const struct insn *call, uint64_t function)
{
	struct insn insn = *call;

	if (call->flow != X86_CALL)
		return false;
	if (call->target == function)
		return true;
	if (call->target && !x86__decode(decoder, call->target, &insn))
		return false;
	if (insn.flow == X86_NEXT && !x86__decode(decoder, insn.next, &insn)) /* after endbr64 */
		return false;
	return (insn.flow == X86_JUMP || insn.flow == X86_CALL) && insn.to.kind == X86_MEMORY &&
	       insn.to.reg == X86_NO_REGISTER &&
	       binary__import_at(x86_decoder__binary(decoder), insn.next + insn.to.offset) ==
		       function;
}

static bool loads(const struct insn *insn, int base, int offset)
{
	return insn->copies && insn->to.kind == X86_REGISTER && insn->from.kind == X86_MEMORY &&
	       insn->from.reg == base && !insn->from.indexed && insn->from.offset == offset;
}

bool flow__loads_chain(struct x86_decoder *decoder, const struct insn *load, const int *offsets,
		       size_t count)
{
	struct insn insn = *load;
	int pointer = load->from.reg;
	size_t done = 0;

	if (pointer == X86_NO_REGISTER || pointer == X86_RSP || !loads(load, pointer, offsets[0]))
		return false;
	for (int step = 0; step < CHAIN_INSNS_MAX && insn.flow == X86_NEXT; step++) {
		if (loads(&insn, pointer, offsets[done])) {
			pointer = insn.to.reg;
			if (++done == count)
				return true;
		} else if (insn.writes & 1U << pointer) {
			break;
		}
		if (!x86__decode(decoder, insn.next, &insn))
			break;
	}
	return false;
}
