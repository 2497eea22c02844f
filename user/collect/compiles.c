#include "collect/compiles.h"

#include <string.h>

#include "base/clock.h"

const char *compile_kind__word(enum compile_kind kind)
{
	static const char *const words[] = {
		[COMPILE_UNKNOWN] = "unknown",
		[COMPILE_FIRST] = "first",
		[COMPILE_AGAIN] = "recompile",
		[COMPILE_FAILED] = "failed",
	};

	return words[kind];
}

/* Returns the innermost. What is around another compile is charged for that one alone. */
static const struct row *stall_callers(struct thread *thread, uint64_t ns)
{
	const struct span *compile = thread__top(thread);

	for (size_t depth = thread->stack.count - 1; depth--;) {
		struct span *span = &thread->stack.items[depth];

		if (span->label->compiles)
			break;
		span->stalled = true;
		span->compile_ns += ns;
	}
	return thread->stack.count > 1 ? compile[-1].row : NULL;
}

void compiles__begin(struct thread *thread)
{
	stall_callers(thread, 0);
}

struct compile *compiles__end(struct compiles *compiles, struct thread *thread, uint64_t now_ns)
{
	const struct span *span = thread__top(thread);
	struct compile_key key = { span->row,
				   stall_callers(thread, since(span->begin_ns, now_ns)) };
	struct compile *compile;
	size_t length;

	if (compiles->describe)
		compiles->describe(span, now_ns, &key, compiles->context);
	length = map__count(&compiles->all) < COMPILES_MAX ? strlen(key.reason) : 0;
	memset(key.reason + length, 0, sizeof(key.reason) - length);
	compile = map__get(&compiles->all, &key, sizeof(key))
			  ?: map__add(&compiles->all, &key, sizeof(key), sizeof(*compile));
	if (compile)
		compile->key = key;
	return compile;
}

static bool reset_compile(void *value, void *context)
{
	struct compile *compile = value;

	compile->count = compile->total_ns = 0;
	return true;
}

void compiles__reset(struct compiles *compiles)
{
	map__filter(&compiles->all, reset_compile, NULL);
}

void compiles__free(struct compiles *compiles)
{
	map__clear(&compiles->all, free);
}
