#include "snapshot/stacks.h"

#include "base/numbers.h"

struct stack_frame *stacks__add(struct execprof_snapshot *snapshot, struct map *known,
				const struct stack_frame *like)
{
	const struct {
		const char *name, *module;
		uint64_t line, parent;
	} key = { snapshot__keep(snapshot, like->name), snapshot__keep(snapshot, like->module),
		  like->line, like->nested ? like->parent : UINT64_MAX };
	struct stack_frame *frame =
		snapshot__find_or_add(snapshot, &snapshot->stacks, known, &key, sizeof(key));

	if (!frame)
		return NULL;
	frame->name = key.name;
	frame->module = key.module;
	frame->line = like->line;
	frame->nested = like->nested;
	frame->parent = like->parent;
	add_to(&frame->total_ns, like->total_ns);
	add_to(&frame->self_ns, like->self_ns);
	return frame;
}

void stacks__merge(struct execprof_snapshot *sum, struct map *known,
		   const struct execprof_snapshot *part)
{
	size_t *indexes = snapshot__check(sum, calloc(part->stacks.count + 1, sizeof(*indexes)));

	for (size_t i = 0; indexes && i < part->stacks.count; i++) {
		struct stack_frame like = part->stacks.items[i];
		const struct stack_frame *frame;

		like.parent = like.nested ? indexes[like.parent] : 0;
		frame = stacks__add(sum, known, &like);
		if (!frame)
			break;
		indexes[i] = frame - sum->stacks.items;
	}
	free(indexes);
}
