/* Snapshots of a group: each process's own, and their sum. */
#include "session/group_state.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "report/trace.h"
#include "snapshot/overlap.h"

bool process_group__everyone(struct process_group *group, struct sessions *everyone)
{
	const struct sessions roster = shared__roster(&group->shared);
	struct execprof **items = calloc(group->roots.count + roster.count, sizeof(*items));

	*everyone = (struct sessions){ items };
	if (!items)
		return false;
	array__for_each(session, &group->roots)
		items[everyone->count++] = *session;
	array__for_each(session, &roster) {
		if (!(*session)->is_root)
			items[everyone->count++] = *session;
	}
	return true;
}

static bool take_parts(struct process_group *group, uint64_t since_ns, const struct marker *from,
		       struct marker *to, struct parts *parts)
{
	static const struct baseline start;
	const struct sessions roster = shared__roster(&group->shared);

	*parts = (struct parts){ calloc(roster.count + 1, sizeof(*parts->items)) };
	if (to)
		to->time_ns = clock__now();
	for (size_t i = 0; parts->items && i < roster.count; i++) {
		struct execprof *session = roster.items[i];
		struct period period = { 0 };

		if (from)
			period.from =
				i < from->baselines.count ? &from->baselines.items[i] : &start;
		if (to && !(period.to = array__add(&to->baselines)))
			return false;
		parts->count++;
		if (session->retired && session->stop_ns < MAX(since_ns, group->reset_ns))
			continue;
		parts->items[i] = session__snapshot(session, period);
		if (!parts->items[i])
			return false;
		snapshot__identify_host(parts->items[i]);
	}
	return parts->items;
}

bool process_group__parts(struct process_group *group, uint64_t since_ns, struct parts *parts)
{
	return take_parts(group, since_ns, NULL, NULL, parts);
}

void parts__free(struct parts *parts)
{
	array__for_each(part, parts)
		execprof_snapshot__free(*part);
	free(parts->items);
}

/* A launcher, or a helper that runs none of what is traced, would only lengthen the list. */
static bool has_rows(const struct execprof_snapshot *part)
{
	size_t rows = part ? part->functions.count : 0;

	for (int table = 0; part && table < TABLES; table++)
		rows += part->tables[table].count;
	return rows || (part && part->overview.lost_events);
}

/* The processes need not have run side by side. */
static void span_parts(struct execprof_snapshot *sum, const struct execprof_snapshot *const *parts,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum->end_ns = MAX(sum->end_ns, parts[i]->end_ns);
	for (size_t i = 0; i < count; i++) {
		const uint64_t after_ns = sum->end_ns - parts[i]->end_ns;

		sum->overview.duration_ns =
			MAX(sum->overview.duration_ns, parts[i]->overview.duration_ns + after_ns);
		sum->elapsed_ns = MAX(sum->elapsed_ns, parts[i]->elapsed_ns + after_ns);
	}
}

static struct execprof_snapshot *merge(struct process_group *group, const struct parts *parts,
				       const struct marker *from)
{
	const struct execprof_snapshot **shown = calloc(parts->count + 1, sizeof(*shown));
	struct execprof *first = group->roots.items[0];
	struct execprof_snapshot *sum;
	size_t count = 0;

	if (!shown)
		return NULL;
	array__for_each(part, parts) {
		if (has_rows(*part))
			shown[count++] = *part;
	}
	sum = count ? snapshot__merge(shown, NULL, count)
		    : session__snapshot(first, (struct period){ 0 });
	if (sum && count)
		span_parts(sum, shown, count);
	if (sum && group->named == 1) {
		pthread_mutex_lock(&first->lock);
		sum->overview.pid = first->process.pid;
		sum->overview.command = snapshot__keep(sum, first->command);
		pthread_mutex_unlock(&first->lock);
	}
	if (sum)
		sum->interval = from;
	free(shown);
	return sum;
}

static bool has_late_rows(const struct execprof_snapshot *sum)
{
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &sum->tables[table]) {
			if (!strcmp(entry->row.coverage, coverage__word(COVERAGE_LATE)))
				return true;
		}
	}
	return false;
}

/* What went on beside the sessions. */
static void add_gaps(struct shared_context *shared, struct execprof_snapshot *sum,
		     uint64_t since_ns)
{
	char note[SNAPSHOT_TEXT_MAX];
	enum coverage coverage;

	pthread_mutex_lock(&shared->lock);
	coverage = shared->marked_ns >= since_ns ? shared->coverage : COVERAGE_EXACT;
	if (coverage != COVERAGE_EXACT) {
		snapshot__mark(sum, coverage__word(coverage));
		coverage__explain(coverage, note, sizeof(note));
		snapshot__add_note(sum, note);
	}
	if (shared->blind_ns && has_late_rows(sum)) {
		snprintf(note, sizeof(note),
			 "processes that started while tracing ran unseen for up to %llu ms",
			 shared->blind_ns / NS_PER_MS + 1);
		snapshot__add_note(sum, note);
	}
	array__for_each(text, &shared->stats.notes)
		snapshot__add_note(sum, *text);
	pthread_mutex_unlock(&shared->lock);
}

static void add_notes(struct process_group *group, const struct parts *parts,
		      struct execprof_snapshot *sum)
{
	const bool has_work = shared__roster(&group->shared).count;
	struct execprof_error why;

	array__for_each(part, parts) {
		for (size_t i = 0; *part && !has_rows(*part) && i < (*part)->notes.count; i++)
			snapshot__add_note(sum, (*part)->notes.items[i]);
	}
	for (size_t i = 0; has_work && !group->shared.proc_events && i < group->named; i++) {
		struct execprof *session = group->roots.items[i];

		if (!session->admitted && session__explain_nothing(session, &why))
			snapshot__add_note(sum, why.message);
	}
}

static void note_full_timeline(const struct process_group *group, struct execprof_snapshot *sum)
{
	const struct trace *timeline = group->shared.timeline;
	char note[SNAPSHOT_TEXT_MAX];

	if (timeline && group->stopping)
		trace__catch_up(timeline);
	if (!timeline || !trace__is_full(timeline))
		return;
	snprintf(
		note, sizeof(note),
		"the timeline ended early, at its limit of %d MiB; the tables are whole. Trace for less time, or fewer calls",
		TRACE_MIB_MAX);
	snapshot__add_note(sum, note);
}

struct execprof_snapshot *process_group__snapshot(struct process_group *group,
						  const struct marker *from, struct marker *to)
{
	const uint64_t since_ns = from ? from->time_ns : 0;
	struct execprof_snapshot *sum = NULL;
	struct sessions everyone = { 0 };
	struct parts parts;

	if (!take_parts(group, since_ns, from, to, &parts)) {
		parts__free(&parts);
		return NULL;
	}
	if (!group->shared.several) {
		sum = parts.items[0];
		parts.count = 0;
	} else if ((sum = merge(group, &parts, from))) {
		add_notes(group, &parts, sum);
		add_gaps(&group->shared, sum, MAX(since_ns, group->reset_ns));
	}
	if (sum)
		note_full_timeline(group, sum);
	if (sum && !(process_group__everyone(group, &everyone) &&
		     sessions__explain_absence(everyone, sum))) {
		execprof_snapshot__free(sum);
		sum = NULL;
	}
	free((void *)everyone.items);
	parts__free(&parts);
	return sum;
}

void process_group__reset(struct process_group *group)
{
	const struct sessions roster = shared__roster(&group->shared);

	group->reset_ns = clock__now();
	array__for_each(session, &roster)
		session__reset(*session);
}

size_t marker__size(const struct marker *marker)
{
	size_t bytes = 0;

	array__for_each(baseline, &marker->baselines)
		bytes += baseline__size(baseline);
	return bytes;
}

void marker__free(struct marker *marker)
{
	array__for_each(baseline, &marker->baselines)
		baseline__free(baseline);
	array__free(&marker->baselines);
	marker->time_ns = 0;
}
