#include "pipeline/needs.h"

#include <sys/param.h>

#include "cpython/code.h"

void py_needs__add(struct py_needs *needs, struct py_need need)
{
	struct py_need *added = NULL;

	array__for_each(known, &needs->list) {
		if (known->code != need.code || known->row != need.row ||
		    known->pipeline != need.pipeline)
			continue;
		known->is_current = true;
		known->label = known->label ?: need.label;
		if (need.kind > known->kind) {
			known->kind = need.kind;
			known->since_ns = need.since_ns;
			needs->has_changed = true;
		}
		return;
	}
	if (!need.code || needs->is_overfull)
		return;
	if (needs->list.count == PY_NEEDS_MAX)
		py_needs__filter(needs, NULL, NULL);
	if (needs->list.count < PY_NEEDS_MAX)
		added = array__add(&needs->list);
	needs->has_changed = true;
	needs->is_overfull = !added;
	if (!added)
		return;
	*added = need;
	added->is_current = true;
	added->is_watchable = py_code__counts_calls(needs->py, need.code);
}

const struct py_need *py_needs__find(const struct py_needs *needs, uint64_t code)
{
	array__for_each(need, &needs->list) {
		if (need->code == code)
			return need;
	}
	return NULL;
}

static void mark_row(const struct py_need *need)
{
	if (need->row)
		need->row->coverage = MAX(need->row->coverage, need->coverage);
}

void py_needs__filter(struct py_needs *needs, bool (*keep)(struct py_need *need, void *context),
		      void *context)
{
	size_t kept = 0;

	array__for_each(need, &needs->list) {
		if ((!keep || keep(need, context)) &&
		    py__is_alive(needs->py, need->code, needs->py->code_type))
			needs->list.items[kept++] = *need;
		else
			mark_row(need);
	}
	needs->has_changed |= kept != needs->list.count;
	needs->list.count = kept;
}

void py_needs__mark_rows(const struct py_needs *needs)
{
	array__for_each(need, &needs->list)
		mark_row(need);
}

void py_needs__clear(struct py_needs *needs)
{
	py_needs__mark_rows(needs);
	array__free(&needs->list);
	needs->has_changed = true;
	needs->is_overfull = false;
}
