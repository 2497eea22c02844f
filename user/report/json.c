/* The report for programs. docs/report.md describes the schema; members may be added, never
 * changed. */
#include "report/report.h"

#include <jansson.h>
#include <sys/param.h>

#define SCHEMA 1

/* Takes over the item. A failure anywhere makes the array NULL, and json_pack passes that on. */
static json_t *append(json_t *array, json_t *item)
{
	if (!json_array_append_new(array, item))
		return array;
	json_decref(array);
	return NULL;
}

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static json_t *settled_of(const struct execprof_settled *settled)
{
	if (!settled->status)
		return json_null();
	/* clang-format off */
	return json_pack("{ss so so so sb so}",
		"status", settled->status,
		"low_ns", number(settled->low_ns),
		"high_ns", number_if(!settled->unbounded, settled->high_ns),
		"estimate_ns", number_if(settled->estimated, settled->estimate_ns),
		"pending", settled->pending,
		"high_so_far_ns", number(settled->high_ns));
	/* clang-format on */
}

static json_t *rows_of(const struct execprof_snapshot *snapshot, enum execprof_table table)
{
	const struct execprof_row *row;
	json_t *rows = json_array();

	/* clang-format off */
	for (size_t i = 0; (row = execprof_snapshot__row(snapshot, table, i)); i++)
		rows = append(rows, json_pack("{ss ss? ss so so so so so so so so so so so"
						" so so so so so so so so ss?}",
			"name", row->name,
			"pipeline", row->pipeline,
			"coverage", row->coverage,
			"calls", number(row->calls),
			"total_ns", number(row->total_ns),
			"self_ns", number(row->self_ns),
			"min_ns", number(row->min_ns),
			"p50_ns", number(row->p50_ns),
			"p99_ns", number(row->p99_ns),
			"max_ns", number(row->max_ns),
			"cuda_wait_ns", number(row->cuda_wait_ns),
			"open_calls", number(row->open_calls),
			"open_ns", number(row->open_ns),
			"overhead_ns", number(row->overhead_ns),
			"launches", number(row->launches),
			"bytes_to_device", number(row->bytes_to_device),
			"bytes_to_host", number(row->bytes_to_host),
			"bytes_on_device", number(row->bytes_on_device),
			"bytes_undirected", number(row->bytes_undirected),
			"allocations", number(row->allocations),
			"bytes_allocated", number(row->bytes_allocated),
			"settled", settled_of(&row->settled),
			"bound_by", row->bound_by));
	/* clang-format on */
	return rows;
}

static json_t *members_of(const struct execprof_snapshot *snapshot, size_t group)
{
	const struct execprof_member *member;
	json_t *members = json_array();

	for (size_t i = 0; (member = execprof_snapshot__member(snapshot, group, i)); i++)
		members = append(members,
				 json_pack("{ss? ss? so}", "name", member->name, "pipeline",
					   member->pipeline, "launches", number(member->launches)));
	return members;
}

static json_t *groups_of(const struct execprof_snapshot *snapshot)
{
	const struct execprof_group *group;
	json_t *groups = json_array();

	for (size_t i = 0; (group = execprof_snapshot__group(snapshot, i)); i++)
		groups = append(groups, json_pack("{so so so}", "members", members_of(snapshot, i),
						  "count", number(group->count), "total_ns",
						  number(group->total_ns)));
	return groups;
}

static json_t *sites_of(const struct execprof_snapshot *snapshot)
{
	const struct execprof_site *site;
	json_t *sites = json_array();

	/* clang-format off */
	for (size_t i = 0; (site = execprof_snapshot__site(snapshot, i)); i++)
		sites = append(sites, json_pack("{ss? so ss? ss ss? so so}",
			"file", site->file,
			"line", number_if(site->line, site->line),
			"function", site->function,
			"call", site->call,
			"stage", site->stage,
			"calls", number(site->calls),
			"wait_ns", number(site->wait_ns)));
	/* clang-format on */
	return sites;
}

static json_t *notes_of(const struct execprof_snapshot *snapshot)
{
	json_t *notes = json_array();
	const char *note;

	for (size_t i = 0; (note = execprof_snapshot__note(snapshot, i)); i++)
		notes = append(notes, json_string(note));
	return notes;
}

int report__json(const struct execprof_snapshot *snapshot, FILE *out)
{
	const struct execprof_overview *overview = execprof_snapshot__overview(snapshot);
	const double tax = overview->framework_tax;
	/* clang-format off */
	json_t *report = json_pack("{si s{si ss ss? sb} so so so so so so"
				   " s{so so so so} s{ss so so so so} so}",
		"schema", SCHEMA,
		"target",
			"pid", overview->pid,
			"command", overview->command,
			"python", overview->python,
			"launch_blocking", overview->launch_blocking,
		"duration_ns", number(overview->duration_ns),
		"methods", rows_of(snapshot, EXECPROF_METHODS),
		"components", rows_of(snapshot, EXECPROF_COMPONENTS),
		"cuda", rows_of(snapshot, EXECPROF_CUDA),
		"groups", groups_of(snapshot),
		"sync_sites", sites_of(snapshot),
		"summary",
			"total_ns", number(overview->total_ns),
			"ops_ns", number(overview->ops_ns),
			"other_ns", number(overview->total_ns - overview->ops_ns),
			"framework_tax", tax < 0 ? json_null() : json_real(tax),
		"health",
			"engine", overview->engine,
			"lost_events", number(overview->lost_events),
			"incomplete_calls", number(overview->incomplete_calls),
			"probe_hits", number(overview->probe_hits),
			"overhead_ns", number(overview->overhead_ns),
		"notes", notes_of(snapshot));
	/* clang-format on */

	if (!report)
		return -1;
	json_dumpf(report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	fputc('\n', out);
	json_decref(report);
	return 0;
}
