#include "session/group.h"

#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "session/explain.h"
#include "session/members.h"
#include "snapshot/overlap.h"

struct process_group {
	struct shared_context *shared;
	struct members *members;
	uint64_t reset_ns;
	bool stopped;
};

static struct process_group *open_members(const struct group_plan *plan,
					  struct execprof_error *error)
{
	struct process_group *group = calloc(1, sizeof(*group));

	if (!group)
		error__no_memory(error);
	else if ((group->shared = shared__new(plan, error)) &&
		 (group->members = members__open(group->shared, error)))
		return group;
	process_group__close(group);
	return NULL;
}

struct process_group *process_group__open(struct group_plan *plan, struct execprof_error *error)
{
	struct process_group *group = open_members(plan, error);

	if (group && plan->may_follow && !plan->follow &&
	    session__is_front_end(members__roots(group->members).items[0])) {
		process_group__close(group);
		plan->follow = true;
		group = open_members(plan, error);
	}
	if (!group || !sessions__check_plan(members__roots(group->members), plan->follow, error))
		return group;
	process_group__close(group);
	return NULL;
}

void process_group__list(struct process_group *group, FILE *out)
{
	const struct sessions roster = shared__roster(group->shared);

	array__for_each(session, &roster)
		execprof__list(*session, out);
}

int process_group__begin_timeline(struct process_group *group, FILE *file)
{
	group->shared->timeline = trace__open(file);
	return group->shared->timeline ? 0 : -1;
}

int process_group__start(struct process_group *group, struct execprof_error *error)
{
	return members__start(group->members, error);
}

int process_group__time_function(struct process_group *group, const char *module,
				 const char *qualname, struct execprof_error *error)
{
	const struct sessions roster = shared__roster(group->shared);

	array__for_each(session, &roster) {
		if (session__time_function(*session, module, qualname, error))
			return -1;
	}
	return 0;
}

int process_group__exit_fd(const struct process_group *group)
{
	return members__exit_fd(group->members);
}

/* The roots, and then the roster. The caller frees the items, which are NULL if out of memory. */
static struct sessions list_everyone(struct process_group *group)
{
	const struct sessions roots = members__roots(group->members);
	const struct sessions roster = shared__roster(group->shared);
	struct execprof **items = calloc(roots.count + roster.count, sizeof(*items));

	if (items)
		memcpy(mempcpy(items, roots.items, roots.count * sizeof(*items)), roster.items,
		       roster.count * sizeof(*items));
	return (struct sessions){ items, roots.count + roster.count };
}

int process_group__stop(struct process_group *group, struct execprof_error *error)
{
	struct sessions everyone;
	int status;

	members__stop(group->members);
	group->stopped = true;
	everyone = list_everyone(group);
	status =
		everyone.items ? sessions__check_outcome(everyone, error) : error__no_memory(error);
	free((void *)everyone.items);
	return status;
}

bool process_group__tensors(struct process_group *group, struct tensors *tensors)
{
	return session__tensors(members__roots(group->members).items[0], tensors);
}

int process_group__end_timeline(struct process_group *group)
{
	struct trace *timeline = group->shared->timeline;

	group->shared->timeline = NULL;
	return timeline ? trace__close(timeline) : 0;
}

void process_group__close(struct process_group *group)
{
	if (!group)
		return;
	if (group->members) {
		members__stop(group->members);
		process_group__end_timeline(group);
		members__close(group->members);
	}
	shared__free(group->shared);
	free(group);
}

/* --- Snapshots: each process's own, and their sum --- */

static bool take_parts(struct process_group *group, uint64_t since_ns, const struct marker *from,
		       struct marker *to, struct parts *parts)
{
	static const struct baseline start;
	const struct sessions roster = shared__roster(group->shared);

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
		if (session__status(session).end_ns < MAX(since_ns, group->reset_ns))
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

/* Stands in when no process has rows. What this one did before it ended is no part of the period.
 */
static struct execprof_snapshot *snapshot_of_nothing(struct execprof *session,
						     const struct marker *from)
{
	struct baseline end = { 0 };
	struct execprof_snapshot *snapshot;

	if (from && session__status(session).end_ns < from->time_ns)
		execprof_snapshot__free(session__snapshot(session, (struct period){ .to = &end }));
	snapshot = session__snapshot(session, (struct period){ end.time_ns ? &end : NULL });
	baseline__free(&end);
	return snapshot;
}

static struct execprof_snapshot *merge(struct process_group *group, const struct parts *parts,
				       const struct marker *from)
{
	const struct execprof_snapshot **shown = calloc(parts->count + 1, sizeof(*shown));
	struct execprof *first = members__roots(group->members).items[0];
	struct execprof_snapshot *sum;
	size_t count = 0;

	if (!shown)
		return NULL;
	array__for_each(part, parts) {
		if (has_rows(*part))
			shown[count++] = *part;
	}
	sum = count ? snapshot__merge(shown, NULL, count) : snapshot_of_nothing(first, from);
	if (sum && count)
		span_parts(sum, shown, count);
	if (sum && group->shared->plan.count == 1)
		session__identify(first, sum);
	if (sum)
		sum->interval = from;
	free(shown);
	return sum;
}

static void add_notes(struct process_group *group, const struct parts *parts,
		      struct execprof_snapshot *sum)
{
	const struct group_plan *plan = &group->shared->plan;
	const bool has_work = shared__roster(group->shared).count;
	struct execprof_error why;

	array__for_each(part, parts) {
		for (size_t i = 0; *part && !has_rows(*part) && i < (*part)->notes.count; i++)
			snapshot__add_note(sum, (*part)->notes.items[i]);
	}
	for (size_t i = 0; has_work && !plan->follow && i < plan->count; i++) {
		struct execprof *session = members__roots(group->members).items[i];

		if (!session__status(session).admitted && session__explain_nothing(session, &why))
			snapshot__add_note(sum, why.message);
	}
}

static void note_full_timeline(const struct process_group *group, struct execprof_snapshot *sum)
{
	const struct trace *timeline = group->shared->timeline;
	char note[SNAPSHOT_TEXT_MAX];

	if (timeline && group->stopped)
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
	struct sessions everyone;
	struct parts parts;

	if (!take_parts(group, since_ns, from, to, &parts) ||
	    !(everyone = list_everyone(group)).items) {
		parts__free(&parts);
		return NULL;
	}
	if (!group->shared->several) {
		sum = parts.items[0];
		parts.count = 0;
	} else if ((sum = merge(group, &parts, from))) {
		add_notes(group, &parts, sum);
		shared__add_notes(group->shared, sum, MAX(since_ns, group->reset_ns));
	}
	if (sum)
		note_full_timeline(group, sum);
	sum = sessions__explain_absence(everyone, sum);
	free((void *)everyone.items);
	parts__free(&parts);
	return sum;
}

void process_group__reset(struct process_group *group)
{
	const struct sessions roster = shared__roster(group->shared);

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
