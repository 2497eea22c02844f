/*
 * The memory of one decompilation, which is freed all at once. Since nothing else needs undoing,
 * the decompiler gives up from any depth by a jump to `escape`.
 */
#pragma once

#include <setjmp.h>

#include "base/array.h"

#define ARENA_REASON_MAX 128

struct arena {
	ARRAY(void *) blocks;
	size_t spent;
	jmp_buf escape;
	char reason[ARENA_REASON_MAX];
};

__attribute__((noreturn, format(printf, 2, 3))) void arena__give_up(struct arena *arena,
								    const char *format, ...);
/* Counts bytes of memory or of output, or steps of work, against one limit. */
void arena__spend(struct arena *arena, size_t amount);
/* Zeroed memory. These three never return NULL. */
__attribute__((returns_nonnull)) void *arena__alloc(struct arena *arena, size_t size);
/* Takes over a block from malloc(). */
__attribute__((returns_nonnull)) void *arena__keep(struct arena *arena, void *block, size_t size);
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena__format(struct arena *arena,
									   const char *format, ...);
void arena__free(struct arena *arena);
