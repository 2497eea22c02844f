/*
 * The length of a vector instruction. Capstone 4 knows only part of AVX-512, and Halide and its
 * like use the rest. No such instruction jumps or can be probed, so stepping over it is enough.
 */
#include "arch/x86/insn.h"

#include <string.h>

#define VEX2 0xc5
#define VEX3 0xc4
#define EVEX 0x62

/* The length of the ModRM byte and of what it calls for. `size` is at least 1. */
static size_t operand_length(const uint8_t *code, size_t size)
{
	const int mode = code[0] >> 6, base = code[0] & 7;
	const bool has_index = mode != 3 && base == 4;

	if (mode == 0 && (base == 5 || (has_index && size > 1 && (code[1] & 7) == 5)))
		return 1 + has_index + 4;
	return 1 + has_index + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

size_t x86__vector_length(const uint8_t *code, size_t size)
{
	static const uint8_t with_immediate[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	size_t prefix, length;
	int map;

	if (!size || (*code != VEX2 && *code != VEX3 && *code != EVEX))
		return 0;
	prefix = 2 + (*code != VEX2) + (*code == EVEX);
	if (size < prefix + 2)
		return 0;
	map = *code == VEX2 ? 1 : code[1] & (*code == VEX3 ? 0x1f : 7);
	/* Other opcode maps have general instructions, or none. vzeroupper has no operand. */
	if (!(map >= 1 && map <= 3) && !(*code == EVEX && (map == 5 || map == 6)))
		return 0;
	if (map == 1 && code[prefix] == 0x77)
		return prefix + 1;
	length = prefix + 1 + operand_length(code + prefix + 1, size - prefix - 1);
	length += map == 3 ||
		  (map == 1 && memchr(with_immediate, code[prefix], sizeof(with_immediate)));
	return length <= size ? length : 0;
}
