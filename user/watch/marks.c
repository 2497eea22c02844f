/*
 * The part of watch/plan.h that marks rows. It starts afresh each time, since a stage that looked
 * nested is cleared once the pipeline is seen to call it directly.
 */
#include "watch/plan.h"

#include <sys/param.h>

/* For every row of the class. */
static enum coverage whole_mark(const struct shape *shape)
{
	if (shape->missed)
		return COVERAGE_LATE;
	return shape->lacked ? COVERAGE_SAMPLED : COVERAGE_EXACT;
}

/* For one that goes by the slot. */
static enum coverage direct_mark(const struct shape *shape, const char *name)
{
	const bool implicit = name[0] == '_' && name[1] == '_' && map__count(&shape->blind_names);

	if (implicit || map__has_text(&shape->blind_names, name))
		return COVERAGE_LATE;
	return MAX(shape->blind_mark, whole_mark(shape));
}

static void mark(struct row *row, enum coverage coverage)
{
	row->coverage = MAX(row->coverage, coverage);
}

static bool clear_mark(void *value, void *context)
{
	const struct stage *stage = value;

	stage->row->coverage = COVERAGE_EXACT;
	return true;
}

static bool mark_stage(void *value, void *plan)
{
	struct stage *stage = value;
	const enum need need = stage__need(stage);
	const struct shape *shape = stage->shape;

	if (!shape) /* outside requests it can run at any time */
		stage->lacked |= !plan__covers(plan, stage, 0);
	if (stage->lacked && (need >= NEED_LIKELY || (need && stage->quiet && !stage->seen_direct)))
		mark(stage->row, COVERAGE_SAMPLED);
	if (shape && (need || !shape->request))
		mark(stage->row, whole_mark(shape));
	if (shape && (stage->direct_mention || stage->seen_direct))
		mark(stage->row, direct_mark(shape, stage->key));
	return true;
}

static bool mark_callee(void *value, void *context)
{
	const struct shape *shape = context;
	const struct label *label = value;

	for (struct row *row = label->rows; row && label->kind == LABEL_CALLEE; row = row->next) {
		if (row->pipeline == shape->label)
			mark(row, direct_mark(shape, label__key_name(label)));
	}
	return true;
}

static bool mark_shape(void *value, void *context)
{
	const struct stages *stages = context;
	struct shape *shape = value;
	struct row *request = label__row(
		ledger__label(stages->ledger, LABEL_METHOD, PRESET_REQUEST_ROW), shape->label);

	if (request)
		mark(request, whole_mark(shape));
	if (whole_mark(shape) || shape->blind_mark || map__count(&shape->blind_names))
		map__filter(&stages->ledger->labels, mark_callee, shape);
	return true;
}

void plan__mark_rows(struct plan *plan)
{
	map__filter(&plan->known, clear_mark, NULL);
	map__filter(&plan->known, mark_stage, plan);
	map__filter(&plan->shapes, mark_shape, plan->stages);
}
