#include "arch/x86/reach.h"

#include <string.h>

#define REGION_BYTES_MAX (4 << 20)

static int by_address(const void *address, const void *insn)
{
	return COMPARE(*(const uint64_t *)address, ((const struct insn *)insn)->address);
}

const struct insn *region__insn_at(const struct region *region, uint64_t address)
{
	return bsearch(&address, region->insns.items, region->insns.count, sizeof(struct insn),
		       by_address);
}

static bool contains(const struct region *region, uint64_t address)
{
	return address >= region->start && address < region->end;
}

const struct insn *reach__insn_at(const struct reach *reach, uint64_t address)
{
	array__for_each(region, reach) {
		const struct insn *insn = region__insn_at(region, address);

		if (insn)
			return insn;
	}
	return NULL;
}

/*
 * A breakpoint in the middle of an instruction, or in data, would corrupt the target. So decoding
 * must end exactly at the end, and every jump must land on an instruction that it found.
 */
static bool decode_region(struct region *region, struct decoder *decoder)
{
	uint64_t address = region->start;

	while (address < region->end) {
		struct insn *insn = array__add(&region->insns);

		if (!insn || !x86__decode(decoder, address, insn))
			return false;
		address = insn->next;
	}
	array__for_each(insn, &region->insns) {
		if (contains(region, insn->target) && !region__insn_at(region, insn->target))
			return false;
	}
	return address == region->end;
}

static bool is_in_plt(const struct binary *binary, uint64_t address)
{
	const struct section *section = binary__section_at(binary, address);

	return section && strstr(section->name, "plt");
}

/* If the jump goes through a pointer that the loader aims at this file's code, sets its target. */
static void resolve_jump(struct decoder *decoder, struct insn *jump)
{
	const struct binary *binary = decoder__binary(decoder);
	const uint64_t pointer = is_in_plt(binary, jump->target)
					 ? x86__stub_pointer(decoder, jump->target)
					 : insn__pointer(jump);
	uint64_t target = 0;

	if (!pointer)
		return;
	if (!binary__read_pointers(binary, pointer, &target, 1) || !target ||
	    is_in_plt(binary, target))
		target = binary__import_at(binary, pointer);
	if (target && binary__is_code(binary, target))
		jump->target = target;
}

static bool add_region(struct reach *reach, uint64_t start, uint64_t size)
{
	struct region region = { .start = start, .end = start + size };

	if (reach->count < REGIONS_MAX && size && size <= REGION_BYTES_MAX &&
	    decode_region(&region, reach->decoder) && region.insns.count) {
		array__for_each(insn, &region.insns) {
			if (reach->follows_pointers && insn__is_jump(insn))
				resolve_jump(reach->decoder, insn);
		}
		reach->items[reach->count++] = region;
		return true;
	}
	array__free(&region.insns);
	return false;
}

static bool function_at(const struct binary *binary, uint64_t address, uint64_t *start,
			uint64_t *size)
{
	/* A stub of the PLT leads to another file. */
	return !is_in_plt(binary, address) && binary__function_at(binary, address, start, size);
}

bool reach__explore(struct reach *reach, uint64_t address, uint64_t size)
{
	const struct binary *binary = decoder__binary(reach->decoder);
	uint64_t start = address;

	if (!size && (!function_at(binary, address, &start, &size) || start != address))
		return false;
	if (!add_region(reach, address, size))
		return false;
	array__for_each(region, reach) {
		array__for_each(insn, &region->insns) {
			if (insn__is_jump(insn) && insn->target &&
			    !reach__insn_at(reach, insn->target) &&
			    function_at(binary, insn->target, &start, &size))
				add_region(reach, start, size);
		}
	}
	return true;
}

void reach__free(struct reach *reach)
{
	array__for_each(region, reach)
		array__free(&region->insns);
}
