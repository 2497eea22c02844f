#include "pytrace/jit.h"

#include <sys/param.h>

static bool is_request(const struct py_calls *calls, const struct row *row)
{
	map__for_each(const struct request_function, request, &calls->functions.requests) {
		if (request->row == row)
			return true;
	}
	return false;
}

static bool has_served(const struct py_calls *calls, const struct label *pipeline)
{
	map__for_each(const struct request_function, request, &calls->functions.requests) {
		if (request->row && request->row->pipeline == pipeline &&
		    request->row->counts.calls)
			return true;
	}
	return false;
}

/* Whether a function is known that may begin one of the row's calls by being called by name. */
static bool has_need(const struct py_calls *calls, const struct row *row)
{
	array__for_each(need, &calls->needs.list) {
		if (need->row == row)
			return true;
	}
	return false;
}

static bool depends_on_frames(const struct py_calls *calls, const struct row *row)
{
	const struct label *label = row->label;

	if (label->kind != LABEL_MODULE && !label->interpreted)
		return false;
	if (row->py.by_frame || label->is_direct || label->origins.count || has_need(calls, row))
		return true;
	if (row->py.by_instance || label->kind == LABEL_MODULE || is_request(calls, row))
		return false;
	/* A component that a whole request has not called as an instance may be called by name. */
	return label->kind != LABEL_COMPONENT || has_served(calls, row->pipeline);
}

/* What runs in a request that was missed counts elsewhere, or not at all. */
static void find_hidden_pipelines(const struct py_calls *calls, struct map *pipelines)
{
	map__for_each(struct label, label, &calls->collector->stats.labels) {
		for (const struct row *row = label->rows; row; row = row->next) {
			if (row->pipeline && (label->request || is_request(calls, row)) &&
			    depends_on_frames(calls, row))
				map__insert(pipelines, (uintptr_t)row->pipeline);
		}
	}
}

void py_jit__mark_rows(struct py_calls *calls)
{
	struct map hidden = { NULL };

	find_hidden_pipelines(calls, &hidden);
	map__for_each(struct label, label, &calls->collector->stats.labels) {
		const bool is_pythons = label->interpreted || label->kind == LABEL_MODULE;

		for (struct row *row = label->rows; row && is_pythons; row = row->next) {
			if (depends_on_frames(calls, row) ||
			    map__get_id(&hidden, (uintptr_t)row->pipeline))
				row->coverage = MAX(row->coverage, COVERAGE_PARTIAL);
		}
	}
	map__clear(&hidden, NULL);
}
