#include "collect/stats.h"

#include <string.h>

#include "base/text.h"
#include "collect/observer.h"

#define LABEL_ORIGINS_MAX 64

static const struct {
	const char *word;
	const char *meaning;
} coverages[] = {
	[COVERAGE_EXACT] = { "exact", "every call was counted and timed" },
	[COVERAGE_TAIL_CALL] = {
		"tail-call",
		"some calls ended by jumping to another function, whose time is left out",
	},
	[COVERAGE_OVERRUN] = {
		"overrun",
		"some calls raised, or left their frame to a traceback, which hides their end from a watchpoint on Python 3.11; they are timed up to the next sign of it; --engine uprobe times them exactly",
	},
	[COVERAGE_UNPAIRED] = {
		"unpaired",
		"the end of some calls was not seen (longjmp, a switch of stacks, exec); they are left out",
	},
	[COVERAGE_PARTIAL] = { "partial", "some of its functions or calls could not be traced" },
	[COVERAGE_SAMPLED] = {
		"sampled",
		"it had no watchpoint part of the time, so calls may be missing, and their time is estimated by sampling; --engine uprobe counts them all",
	},
	[COVERAGE_LATE] = {
		"late",
		"it was found, or its watchpoint was armed, after it could first have run, so calls may be missing; --engine uprobe needs no watchpoint",
	},
	[COVERAGE_LOSSY] = {
		"lossy",
		"events were lost, so calls may be missing; trace fewer or less frequent functions",
	},
};

const char *coverage__word(enum coverage coverage)
{
	return coverages[coverage].word;
}

void coverage__explain(enum coverage coverage, char *out, size_t size)
{
	snprintf(out, size, "[%s] %s", coverages[coverage].word, coverages[coverage].meaning);
}

struct label *stats__label(struct stats *stats, enum label_kind kind, const char *name)
{
	char key[1 + STATS_NAME_MAX] = { (char)kind };
	struct label *label;
	size_t size;

	text__escape(key + 1, STATS_NAME_MAX, name);
	size = strlen(key + 1) + 1;
	label = map__get(&stats->labels, key, size);
	if (label)
		return label;
	if (map__count(&stats->labels) < STATS_LABELS_MAX)
		label = map__add(&stats->labels, key, size, sizeof(*label) + size);
	if (!label) {
		stats__note(stats,
			    "functions beyond the first %d have no row; use narrower patterns",
			    STATS_LABELS_MAX);
		return NULL;
	}
	label->kind = kind;
	memcpy(label->name, key + 1, size);
	return label;
}

struct row *label__row(struct label *label, const struct label *pipeline)
{
	struct row *row;

	if (!label)
		return NULL;
	for (row = label->rows; row; row = row->next) {
		if (row->pipeline == pipeline)
			return row;
	}
	row = calloc(1, sizeof(*row));
	if (row) {
		row->label = label;
		row->pipeline = pipeline;
		row->next = label->rows;
		label->rows = row;
	}
	return row;
}

bool row__add_duration(struct row *row, uint64_t ns)
{
	const uint64_t earlier = row->durations.count;
	const bool is_layer = row->label->kind == LABEL_MODULE && !row->latest_node;

	if (!row->recent_ns && !is_layer) /* layers are many, and have no sparkline */
		row->recent_ns = calloc(ROW_RECENT, sizeof(*row->recent_ns));
	if (!histogram__add(&row->durations, ns))
		return false;
	if (row->recent_ns)
		row->recent_ns[earlier % ROW_RECENT] = ns;
	if (!earlier)
		row->first_ns = ns;
	return true;
}

struct row_name row__name(const struct row *row)
{
	const enum label_kind kind = row->label->kind;

	return (struct row_name){ row->label->name, row->pipeline ? row->pipeline->name : NULL,
				  kind == LABEL_CALLEE ? LABEL_METHOD : kind };
}

bool row__has_spans(const struct row *row)
{
	return row->label->kind != LABEL_MODULE || row->latest_node || row->requests;
}

struct stage_time *stage_times__find(const struct stage_times *stage_times, const struct row *row)
{
	array__for_each(stage_time, stage_times) {
		if (stage_time->row == row)
			return stage_time;
	}
	return NULL;
}

static bool contains(const struct strings *strings, const char *text)
{
	array__for_each(string, strings) {
		if (!strcmp(*string, text))
			return true;
	}
	return false;
}

static void add_once(struct strings *strings, const char *text)
{
	char *copy = contains(strings, text) ? NULL : strdup(text);
	char **slot = copy ? array__add(strings) : NULL;

	if (slot)
		*slot = copy;
	else
		free(copy);
}

static void free_strings(struct strings *strings)
{
	array__for_each(string, strings)
		free(*string);
	array__free(strings);
}

void label__add_origin(struct label *label, const char *origin)
{
	if (label && label->origins.count < LABEL_ORIGINS_MAX)
		add_once(&label->origins, origin);
}

bool label__has_origin(const struct label *label, const char *origin)
{
	return contains(&label->origins, origin);
}

void label__mark(struct label *label, enum coverage coverage)
{
	if (label && label->coverage < coverage)
		label->coverage = coverage;
}

void stats__mark_interpreted(struct stats *stats, enum coverage coverage)
{
	map__for_each(struct label, label, &stats->labels) {
		if (label->interpreted)
			label__mark(label, coverage);
	}
}

void stats__mark_lossy(struct stats *stats, bool (*is_touched)(const struct label *label))
{
	map__for_each(struct label, label, &stats->labels) {
		if (is_touched(label))
			label__mark(label, COVERAGE_LOSSY);
	}
}

void stats__note(struct stats *stats, const char *format, ...)
{
	char text[1024];
	va_list args;

	if (stats->notes.count >= STATS_NOTES_MAX)
		return;
	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	add_once(&stats->notes,
		 stats->notes.count + 1 < STATS_NOTES_MAX ? text : "more notes are left out");
}

static void reset_label(const struct label *label)
{
	label__for_each_row(row, label) {
		row->counts = (struct counts){ 0 };
		row->first_ns = row->requests = row->compile_ns = 0;
		histogram__free(&row->stalled);
		histogram__free(&row->durations);
		extras__free(&row->extras);
		array__free(&row->stage_times);
		free(row->history);
		row->history = NULL;
	}
}

void stats__reset(struct stats *stats)
{
	map__for_each(const struct label, label, &stats->labels)
		reset_label(label);
	stats->unpaired_calls = 0;
}

static void free_label(void *value)
{
	struct label *label = value;

	reset_label(label);
	for (struct row *row = label->rows, *next; row; row = next) {
		next = row->next;
		free(row->recent_ns);
		free(row->file);
		free(row);
	}
	free(label->file);
	free_strings(&label->origins);
	free(label);
}

void stats__free(struct stats *stats)
{
	map__clear(&stats->labels, free_label);
	free_strings(&stats->notes);
}
