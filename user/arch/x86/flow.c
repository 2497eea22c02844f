#include "arch/x86/flow.h"

#include <string.h>
#include <sys/param.h>

#include "base/map.h"

#define INSNS_MAX 20000
#define CHAIN_INSNS_MAX 16
#define GETTER_STEPS_MAX 8
#define RUN_UP_BYTES 96
#define MENTION_BYTES_MAX 12
#define SEGMENT_BYTES_MAX (256 << 20)
#define PARTS_MAX 16
#define PART_BYTES_MAX (1 << 20)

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

struct mention_search {
	struct x86_decoder *decoder;
	const uint64_t *addresses;
	size_t count;
	void (*visit)(const struct insn *insn, void *context);
	void *context;
};

/* Either way of mentioning an address puts 32 bits at the end of the instruction. */
static void try_mention(const struct mention_search *search, uint64_t end, int32_t bits)
{
	struct insn insn;

	for (size_t i = 0; i < search->count; i++) {
		const uint64_t address = search->addresses[i];

		for (int size = MENTION_BYTES_MAX;
		     (address == (uint64_t)bits || address == end + bits) && size; size--) {
			if (x86__decode(search->decoder, end - size, &insn) && insn.next == end &&
			    insn.constant == address) {
				search->visit(&insn, search->context);
				return;
			}
		}
	}
}

void flow__for_each_mention(struct x86_decoder *decoder, const uint64_t *addresses, size_t count,
			    void (*visit)(const struct insn *insn, void *context), void *context)
{
	const struct mention_search search = { decoder, addresses, count, visit, context };
	const struct binary *binary = x86_decoder__binary(decoder);
	uint8_t code[1 << 16];
	int32_t bits;

	array__for_each(segment, &binary->segments) {
		const uint64_t end = segment->p_vaddr + MIN(segment->p_filesz, SEGMENT_BYTES_MAX);
		size_t size = sizeof(code);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (uint64_t at = segment->p_vaddr; at < end && size == sizeof(code);
		     at += size - sizeof(bits) + 1) {
			size = binary__read(binary, at, code, sizeof(code));
			for (size_t i = 0; i + sizeof(bits) <= size; i++) {
				memcpy(&bits, code + i, sizeof(bits));
				try_mention(&search, at + i + sizeof(bits), bits);
			}
		}
	}
}

uint64_t flow__when_equal(struct x86_decoder *decoder, uint64_t address)
{
	struct insn insn = { .next = address };
	bool compared = false;

	for (int step = 0; step < CHAIN_INSNS_MAX && insn.flow == X86_NEXT; step++) {
		if (!x86__decode(decoder, insn.next, &insn))
			return 0;
		compared |= insn.compares;
	}
	if (!compared || insn.flow != X86_BRANCH)
		return 0;
	if (insn.condition == X86_IF_EQUAL)
		return insn.target;
	return insn.condition == X86_IF_NOT_EQUAL ? insn.next : 0;
}

/* Code cannot be decoded backwards, but decoding from a wrong byte soon falls into step. */
bool flow__follows_store(struct x86_decoder *decoder, uint64_t address)
{
	for (uint64_t start = address - RUN_UP_BYTES; start < address; start++) {
		struct insn insn = { .next = start };

		while (insn.next < address && x86__decode(decoder, insn.next, &insn))
			continue;
		if (insn.next == address)
			return insn.stores;
	}
	return false;
}

struct parts {
	struct {
		uint64_t start, size;
	} items[PARTS_MAX];
	size_t count;
};

static void add_part(struct parts *parts, const struct binary *binary, uint64_t address)
{
	uint64_t start, size;

	for (size_t i = 0; i < parts->count; i++) {
		if (address - parts->items[i].start < parts->items[i].size)
			return;
	}
	if (parts->count < PARTS_MAX && binary__function_at(binary, address, &start, &size) &&
	    size <= PART_BYTES_MAX) {
		parts->items[parts->count].start = start;
		parts->items[parts->count++].size = size;
	}
}

void flow__sweep(struct x86_decoder *decoder, uint64_t address,
		 void (*visit)(const struct insn *insn, void *context), void *context)
{
	const struct binary *binary = x86_decoder__binary(decoder);
	struct parts parts = { .count = 0 };
	struct insn insn;

	add_part(&parts, binary, address);
	for (size_t i = 0; i < parts.count; i++) {
		address = parts.items[i].start;
		while (address - parts.items[i].start < parts.items[i].size) {
			if (!x86__decode(decoder, address, &insn)) {
				address++;
				continue;
			}
			visit(&insn, context);
			if (insn.target && insn.flow != X86_CALL)
				add_part(&parts, binary, insn.target);
			address = insn.next;
		}
	}
}

uint64_t flow__address_returned(struct x86_decoder *decoder, uint64_t address)
{
	struct insn insn = { .next = address };
	uint64_t loaded = 0;

	for (int i = 0; decoder && i < GETTER_STEPS_MAX && insn.flow == X86_NEXT &&
			x86__decode(decoder, insn.next, &insn);
	     i++) {
		if (insn.writes & 1U << X86_RAX)
			loaded = insn.constant;
	}
	return insn.flow == X86_RETURN ? loaded : 0;
}
