#include "arch/callees.h"

#include "arch/x86/reach.h"

/* Where a call or a jump out of its function leads, through the PLT if need be; or 0. */
static uint64_t callee_of(struct decoder *decoder, const struct region *region,
			  const struct insn *insn)
{
	const struct binary *binary = decoder__binary(decoder);
	uint64_t pointer;

	if (insn->flow != X86_CALL &&
	    (insn->flow != X86_JUMP || region__insn_at(region, insn->target)))
		return 0;
	pointer = insn->target ? x86__stub_pointer(decoder, insn->target) : insn__pointer(insn);
	return pointer ? binary__import_at(binary, pointer) : insn->target;
}

static void find_argument(struct direct_call *call, const struct region *region,
			  const struct insn *insn)
{
	while (insn > region->insns.items && (--insn)->flow != X86_CALL && insn->flow != X86_JUMP &&
	       insn->flow != X86_RETURN) {
		if (!(insn->writes & 1U << X86_RDI))
			continue;
		if (insn->from.kind == X86_MEMORY && insn->from.reg != X86_NO_REGISTER) {
			call->loaded_offset = insn->from.offset;
			call->loaded_size = insn->from.size;
		}
		return;
	}
}

bool direct_calls__find(struct direct_calls *calls, struct decoder *decoder, uint64_t address,
			uint64_t size)
{
	struct reach reach = { .decoder = decoder };
	const struct region *own = reach.items;
	bool found = decoder && reach__explore(&reach, address, size);

	array__for_each(insn, &own->insns) {
		const uint64_t callee =
			found && insn->probeable ? callee_of(decoder, own, insn) : 0;
		struct direct_call *call = callee ? array__add(calls) : NULL;

		found &= call || !callee;
		if (!call)
			continue;
		*call = (struct direct_call){ insn__site(insn, CONDITION_ALWAYS, 0), callee };
		find_argument(call, own, insn);
	}
	reach__free(&reach);
	return found;
}
