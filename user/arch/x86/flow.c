/* Following machine code, to find the instructions that do something. */
#include <string.h>
#include <sys/param.h>

#include "arch/x86/insn.h"
#include "base/cleanup.h"
#include "base/map.h"

#define INSNS_MAX 20000
#define CHAIN_INSNS_MAX 16
#define NEAR_INSNS 8
#define GETTER_STEPS_MAX 8
#define RUN_UP_BYTES 96
#define MENTION_BYTES_MAX 12
#define SEGMENT_BYTES_MAX (256 << 20)
#define PARTS_MAX 16
#define PART_BYTES_MAX (1 << 20)

/* A walk over the instructions that control can reach without calls or indirect jumps. */
struct paths {
	struct decoder *decoder;
	uint64_t address;
	ARRAY(uint64_t) branches;
	size_t followed;
	struct map seen;
};

/* Gives each instruction once, the nearest first. */
static bool next_insn(struct paths *paths, struct insn *insn)
{
	while (map__count(&paths->seen) >= INSNS_MAX ||
	       !map__insert(&paths->seen, paths->address) ||
	       !x86__decode(paths->decoder, paths->address, insn)) {
		if (paths->followed == paths->branches.count)
			return false;
		paths->address = paths->branches.items[paths->followed++];
	}
	if (insn->flow == X86_BRANCH)
		array__push(&paths->branches, insn->target);
	if (insn->flow == X86_JUMP || insn->flow == X86_RETURN || insn->flow == X86_TRAP)
		paths->address = insn->target;
	else
		paths->address = insn->next;
	return true;
}

static void end_paths(struct paths *paths)
{
	map__clear(&paths->seen, NULL);
	array__free(&paths->branches);
}

uint64_t flow__first_branch(struct decoder *decoder, uint64_t address)
{
	CLEANUP(end_paths) struct paths paths = { decoder, address };

	for (struct insn insn; next_insn(&paths, &insn);) {
		if (insn.flow == X86_BRANCH)
			return insn.address;
	}
	return 0;
}

bool flow__reaches_call(struct decoder *decoder, uint64_t address, uint64_t function)
{
	CLEANUP(end_paths) struct paths paths = { decoder, address };
	uint64_t pointer;

	for (struct insn call; next_insn(&paths, &call);) {
		if (call.flow != X86_CALL)
			continue;
		pointer = call.target ? x86__stub_pointer(decoder, call.target)
				      : insn__pointer(&call);
		if (call.target == function ||
		    (pointer && binary__import_at(decoder__binary(decoder), pointer) == function))
			return true;
	}
	return false;
}

static bool loads(const struct insn *insn, int base, int offset)
{
	return insn->copies && insn->to.kind == X86_REGISTER && insn->from.kind == X86_MEMORY &&
	       insn->from.reg == base && !insn->from.indexed && insn->from.offset == offset;
}

static bool begins_chain(struct decoder *decoder, struct insn insn, const int *offsets,
			 size_t count)
{
	int pointer = insn.from.reg;
	size_t done = 0;

	if (pointer == X86_NO_REGISTER || pointer == X86_RSP || !loads(&insn, pointer, offsets[0]))
		return false;
	for (int step = 0; step < CHAIN_INSNS_MAX && insn.flow == X86_NEXT; step++) {
		if (loads(&insn, pointer, offsets[done])) {
			pointer = insn.to.reg;
			done++;
		} else if (insn.writes & 1U << pointer) {
			break;
		}
		if (done == count || !x86__decode(decoder, insn.next, &insn))
			break;
	}
	return done == count;
}

void flow__for_each_chain(struct decoder *decoder, uint64_t address, const int *offsets,
			  size_t count, flow_pointer_fn *visit, void *context)
{
	CLEANUP(end_paths) struct paths paths = { decoder, address };

	for (struct insn insn; next_insn(&paths, &insn);) {
		if (begins_chain(decoder, insn, offsets, count))
			visit(insn.address, insn.from.reg, context);
	}
}

/* Where control goes if the next comparison from here finds equality; or 0. */
static uint64_t when_equal(struct decoder *decoder, uint64_t address)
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

/*
 * The address of an instruction that ends at `end` and mentions `address`; or 0. Either way of
 * mentioning an address puts 32 bits at the end of the instruction.
 */
static uint64_t find_mention(struct decoder *decoder, uint64_t address, uint64_t end, int32_t bits)
{
	struct insn insn;

	for (int size = MENTION_BYTES_MAX;
	     (address == (uint64_t)bits || address == end + bits) && size; size--) {
		if (x86__decode(decoder, end - size, &insn) && insn.next == end &&
		    insn.constant == address)
			return insn.address;
	}
	return 0;
}

void flow__for_each_copy(struct decoder *decoder, const uint64_t *functions, size_t count,
			 flow_copy_fn *visit, void *context)
{
	const struct binary *binary = decoder__binary(decoder);
	uint8_t code[1 << 16];
	uint64_t mention;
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
				for (const uint64_t *each = functions; each < functions + count;
				     each++) {
					mention = find_mention(decoder, *each,
							       at + i + sizeof(bits), bits);
					if (mention)
						visit(*each, when_equal(decoder, mention), context);
				}
			}
		}
	}
}

/* Code cannot be decoded backwards, but decoding from a wrong byte soon falls into step. */
bool flow__follows_store(struct decoder *decoder, uint64_t address)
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
	struct part {
		uint64_t start, size;
	} items[PARTS_MAX];
	size_t count;
};

static void add_part(struct parts *parts, const struct binary *binary, uint64_t address)
{
	struct part part;

	array__for_each(known, parts) {
		if (address - known->start < known->size)
			return;
	}
	if (parts->count < PARTS_MAX &&
	    binary__function_at(binary, address, &part.start, &part.size) &&
	    part.size <= PART_BYTES_MAX)
		parts->items[parts->count++] = part;
}

static bool is_field(const struct x86_operand *operand, int offset, int size)
{
	return operand->kind == X86_MEMORY && operand->reg != X86_NO_REGISTER &&
	       operand->reg != X86_RSP && !operand->indexed && operand->offset == offset &&
	       operand->size == size;
}

/* The pointer's store, if the latest of these instructions completes a pair; or NULL. */
static const struct insn *find_pair(const struct insn latest[NEAR_INSNS], int pointer_offset,
				    int int_offset)
{
	const struct insn *pointer = NULL, *number = NULL;

	for (const struct insn *near = latest; near < latest + NEAR_INSNS && near->flow == X86_NEXT;
	     near++) {
		if (near->copies && is_field(&near->to, pointer_offset, 8))
			pointer = near;
		if (near->stores && is_field(&near->to, int_offset, 4))
			number = near;
		if (pointer && number && pointer->to.reg == number->to.reg &&
		    (pointer == latest || number == latest))
			return pointer;
	}
	return NULL;
}

/* Reads the function and the parts that it jumps to in file order, so needs no path to a store. */
void flow__for_each_store_pair(struct decoder *decoder, uint64_t function, int pointer_offset,
			       int int_offset, flow_pointer_fn *visit, void *context)
{
	const struct binary *binary = decoder__binary(decoder);
	struct parts parts = { .count = 0 };
	struct insn insn, latest[NEAR_INSNS] = { 0 };
	const struct insn *store;

	add_part(&parts, binary, function);
	array__for_each(part, &parts) {
		for (uint64_t address = part->start; address - part->start < part->size;) {
			if (!x86__decode(decoder, address, &insn)) {
				address++;
				continue;
			}
			memmove(latest + 1, latest, sizeof(latest) - sizeof(insn));
			latest[0] = insn;
			store = find_pair(latest, pointer_offset, int_offset);
			if (store)
				visit(store->next, store->to.reg, context);
			if (insn.target && insn.flow != X86_CALL)
				add_part(&parts, binary, insn.target);
			address = insn.next;
		}
	}
}

uint64_t flow__address_returned(struct decoder *decoder, uint64_t address)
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
