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

/* Charges the compile's callers, up to any compile around it. Returns the innermost one's row. */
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

void compiles__reset(struct compiles *compiles)
{
	map__for_each(struct compile, compile, &compiles->all)
		compile->count = compile->total_ns = 0;
}

void compiles__copy(const struct compiles *compiles, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;

	map__for_each(const struct compile, compile, &compiles->all) {
		const struct compile_key *key = &compile->key;
		uint64_t part[] = { compile->count, compile->total_ns };
		struct snapshot_compile *copy;

		period__clip(&builder->period, (uintptr_t)compile, part, sizeof(part));
		copy = part[0] ? snapshot__add(snapshot, &snapshot->compiles) : NULL;
		if (copy)
			*copy = (struct snapshot_compile){
				.row = builder__name(builder, key->row),
				.function = snapshot__keep(
					snapshot, key->row->label->name + strlen(COMPILE_PREFIX)),
				.file = snapshot__keep(snapshot, key->row->file),
				.line = key->row->line,
				.stage = snapshot__keep(
					snapshot, key->stage ? key->stage->label->name : NULL),
				.kind = snapshot__keep(snapshot, compile_kind__word(key->kind)),
				.reason = snapshot__keep(snapshot,
							 key->reason[0] ? key->reason : NULL),
				.count = part[0],
				.total_ns = part[1],
			};
	}
}

void compiles__free(struct compiles *compiles)
{
	map__clear(&compiles->all, free);
}
