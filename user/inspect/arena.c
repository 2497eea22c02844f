#include "inspect/arena.h"

#include <stdio.h>

#include "base/text.h"

#define SPENT_MAX (64 << 20)
#define BLOCK_OVERHEAD 32

void arena__give_up(struct arena *arena, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text__vformat(arena->reason, sizeof(arena->reason), format, args);
	va_end(args);
	longjmp(arena->escape, 1);
}

void arena__spend(struct arena *arena, size_t amount)
{
	if (amount > SPENT_MAX - arena->spent)
		arena__give_up(arena, "it is too large");
	arena->spent += amount;
}

void *arena__keep(struct arena *arena, void *block, size_t size)
{
	void **slot = block ? array__add(&arena->blocks) : NULL;

	if (!slot) {
		free(block);
		arena__give_up(arena, "memory ran out");
	}
	*slot = block;
	arena__spend(arena, size + BLOCK_OVERHEAD);
	return block;
}

void *arena__alloc(struct arena *arena, size_t size)
{
	arena__spend(arena, size);
	return arena__keep(arena, calloc(1, size ?: 1), 0);
}

char *arena__format(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return arena__keep(arena, length < 0 ? NULL : text, length);
}

void arena__free(struct arena *arena)
{
	array__for_each(block, &arena->blocks)
		free(*block);
	array__free(&arena->blocks);
}
