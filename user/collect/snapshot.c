#include "collect/snapshot.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define CALLEE_PERCENT_MIN 1

/* The calls of one row that have not ended. */
struct open_calls {
	uint64_t count;
	uint64_t ns;
	const struct thread *thread; /* the last one counted: recursive calls add no time */
};

/* What the rows of one pipeline have in common. */
struct group {
	uint64_t request_ns; /* open calls included */
	uint64_t hidden_ns;  /* the self time of callees that are not shown */
};

struct builder {
	struct execprof_snapshot *snapshot;
	uint64_t now_ns;
	struct totals totals;
	struct map open;    /* of open_calls, by row */
	struct map groups;  /* of the pipelines that have run, by label */
	unsigned int marks; /* 1 << coverage, for each in use */
	bool failed;
};

static char *keep_text(struct execprof_snapshot *snapshot, const char *raw)
{
	char text[1024], **slot = array__add(&snapshot->strings);

	if (!slot)
		return NULL;
	text__escape(text, sizeof(text), raw);
	*slot = strdup(text);
	return *slot;
}

static const char *copy_text(struct builder *builder, const char *raw)
{
	const char *copy = raw ? keep_text(builder->snapshot, raw) : NULL;

	builder->failed |= raw && !copy;
	return copy;
}

bool snapshot__add_note(struct execprof_snapshot *snapshot, const char *note)
{
	char *copy = keep_text(snapshot, note), **slot = copy ? array__add(&snapshot->notes) : NULL;

	if (slot)
		*slot = copy;
	return slot;
}

static uint64_t age_of(const struct builder *builder, const struct span *span)
{
	return builder->now_ns - MIN(span->begin_ns, builder->now_ns);
}

static void count_open(struct builder *builder, const struct span *span,
		       const struct thread *thread)
{
	struct open_calls *open = map__get_id(&builder->open, (uintptr_t)span->row);

	if (!open) {
		open = calloc(1, sizeof(*open));
		if (!open || !map__put_id(&builder->open, (uintptr_t)span->row, open)) {
			free(open);
			builder->failed = true;
			return;
		}
	}
	open->count++;
	if (!thread || open->thread != thread)
		open->ns += age_of(builder, span);
	open->thread = thread;
}

static bool visit_suspended(void *span, void *builder)
{
	count_open(builder, span, NULL);
	return true;
}

static bool visit_thread(void *value, void *context)
{
	const struct thread *thread = value;
	struct builder *builder = context;

	thread__add_open_time(thread, builder->now_ns, &builder->totals);
	array__for_each(span, &thread->stack) {
		struct execprof_call *call = array__add(&builder->snapshot->running);

		count_open(builder, span, thread);
		builder->failed |= !call;
		if (call)
			*call = (struct execprof_call){
				.name = copy_text(builder, span->label->name),
				.tid = thread->tid,
				.depth = span - thread->stack.items,
				.age_ns = age_of(builder, span),
				.older = span->underway,
			};
	}
	return true;
}

static bool is_used(const struct builder *builder, const struct row *row)
{
	return row->durations.count || row->open_calls ||
	       map__get_id(&builder->open, (uintptr_t)row);
}

static uint64_t time_seen(const struct builder *builder, const struct row *row)
{
	const struct open_calls *open = map__get_id(&builder->open, (uintptr_t)row);

	return row->total_ns + row->open_ns + (open ? open->ns : 0);
}

static struct group *group_of(const struct builder *builder, const struct row *row)
{
	return map__get_id(&builder->groups, (uintptr_t)row->pipeline);
}

static bool find_groups(void *value, void *context)
{
	struct builder *builder = context;
	const struct label *label = value;

	for (const struct row *row = label->rows; row; row = row->next) {
		struct group *group = group_of(builder, row);

		if (!row->pipeline || !is_used(builder, row))
			continue;
		if (!group) {
			group = calloc(1, sizeof(*group));
			if (!group ||
			    !map__put_id(&builder->groups, (uintptr_t)row->pipeline, group)) {
				free(group);
				builder->failed = true;
				continue;
			}
		}
		if (label->request)
			group->request_ns += time_seen(builder, row);
	}
	return true;
}

/*
 * A row with no calls stands in until its pipeline, or else its function, has been seen to run; and
 * for good if calls may have been missed.
 */
static bool is_shown(const struct builder *builder, const struct label *label,
		     const struct row *row)
{
	const struct group *group = group_of(builder, row);

	if (label->kind == LABEL_CALLEE)
		return group &&
		       100 * time_seen(builder, row) > CALLEE_PERCENT_MIN * group->request_ns;
	if (is_used(builder, row) || row->coverage != COVERAGE_EXACT)
		return true;
	if (row->pipeline)
		return !group;
	for (const struct row *other = label->rows; other; other = other->next) {
		if (is_used(builder, other))
			return false;
	}
	return true;
}

static bool find_hidden_time(void *value, void *builder)
{
	const struct label *label = value;

	for (const struct row *row = label->rows; row; row = row->next) {
		struct group *group = group_of(builder, row);

		if (group && !is_shown(builder, label, row))
			group->hidden_ns += row->lent_ns;
	}
	return true;
}

static void copy_row(struct builder *builder, const struct label *label, const struct row *row)
{
	struct execprof_overview *overview = &builder->snapshot->overview;
	const int table = label->kind == LABEL_CALLEE ? EXECPROF_METHODS : (int)label->kind;
	struct execprof_row *copy = array__add(&builder->snapshot->tables[table]);
	const struct group *group = label->request ? group_of(builder, row) : NULL;
	const struct open_calls *open = map__get_id(&builder->open, (uintptr_t)row);
	/* A lost event may have been any row's, or have changed what encloses it. */
	const enum coverage coverage =
		overview->lost_events ? COVERAGE_LOSSY : MAX(label->coverage, row->coverage);

	builder->failed |= !copy;
	if (!copy)
		return;
	*copy = (struct execprof_row){
		.name = copy_text(builder, label->name),
		.pipeline = copy_text(builder, row->pipeline ? row->pipeline->name : NULL),
		.coverage = coverage__word(coverage),
		.calls = row->durations.count,
		.total_ns = row->total_ns,
		.self_ns = row->self_ns + (group ? group->hidden_ns : 0),
		.min_ns = row->durations.min,
		.p50_ns = histogram__percentile(&row->durations, 50),
		.p99_ns = histogram__percentile(&row->durations, 99),
		.max_ns = row->durations.max,
		.cuda_wait_ns = row->cuda_wait_ns,
		.open_calls = row->open_calls + (open ? open->count : 0),
		.open_ns = row->open_ns + (open ? open->ns : 0),
		.overhead_ns = row->overhead_ns,
	};
	overview->incomplete_calls += copy->open_calls;
	builder->marks |= 1U << coverage;
}

static bool visit_label(void *value, void *builder)
{
	const struct label *label = value;

	for (const struct row *row = label->rows; row; row = row->next) {
		if (is_shown(builder, label, row))
			copy_row(builder, label, row);
	}
	return true;
}

static int by_total(const void *first, const void *second)
{
	const struct execprof_row *a = first, *b = second;
	int order = COMPARE(b->total_ns, a->total_ns);

	if (!order)
		order = COMPARE(b->open_ns, a->open_ns);
	if (!order)
		order = strcmp(a->pipeline ? a->pipeline : "", b->pipeline ? b->pipeline : "");
	return order ? order : strcmp(a->name, b->name);
}

static void summarise(struct builder *builder)
{
	struct execprof_overview *overview = &builder->snapshot->overview;
	const struct totals *totals = &builder->totals;

	overview->total_ns = totals->pipeline_ns ? totals->pipeline_ns : totals->traced_ns;
	overview->ops_ns = MIN(totals->ops_ns, overview->total_ns);
	overview->framework_tax = -1;
	/* Under CUDA a component's work is waited for elsewhere, and would pass for tax. */
	if (totals->pipeline_ns && !builder->snapshot->tables[EXECPROF_CUDA].count)
		overview->framework_tax = 1 - (double)overview->ops_ns / (double)overview->total_ns;
}

static void copy_notes(struct builder *builder, const struct ledger *ledger)
{
	char note[256];

	for (enum coverage mark = COVERAGE_EXACT + 1; builder->marks >> mark; mark++) {
		snprintf(note, sizeof(note), "[%s] %s", coverage__word(mark),
			 coverage__meaning(mark));
		if (builder->marks & 1U << mark)
			builder->failed |= !snapshot__add_note(builder->snapshot, note);
	}
	array__for_each(text, &ledger->notes)
		builder->failed |= !snapshot__add_note(builder->snapshot, *text);
}

struct execprof_snapshot *snapshot__take(struct collector *collector,
					 const struct execprof_overview *facts, uint64_t now_ns)
{
	struct execprof_snapshot *snapshot = calloc(1, sizeof(*snapshot));
	struct builder builder = { snapshot, now_ns, collector->totals, .failed = false };
	struct execprof_overview *overview;

	if (!snapshot)
		return NULL;
	overview = &snapshot->overview;
	*overview = *facts;
	overview->command = copy_text(&builder, facts->command);
	overview->python = copy_text(&builder, facts->python);
	overview->engine = copy_text(&builder, facts->engine);
	overview->duration_ns = now_ns - collector->start_ns;
	overview->lost_events += collector->ledger.lost_events;
	overview->incomplete_calls = collector->ledger.unpaired_calls;

	map__filter(&collector->threads, visit_thread, &builder);
	map__filter(&collector->suspended, visit_suspended, &builder);
	map__filter(&collector->ledger.labels, find_groups, &builder);
	map__filter(&collector->ledger.labels, find_hidden_time, &builder);
	map__filter(&collector->ledger.labels, visit_label, &builder);
	summarise(&builder);
	copy_notes(&builder, &collector->ledger);
	map__clear(&builder.open, free);
	map__clear(&builder.groups, free);
	if (builder.failed) {
		execprof_snapshot__free(snapshot);
		return NULL;
	}
	for (int table = 0; table < SNAPSHOT_TABLES; table++)
		array__sort(&snapshot->tables[table], by_total);
	return snapshot;
}

bool snapshot__has_calls(const struct execprof_snapshot *snapshot)
{
	for (int table = 0; table < SNAPSHOT_TABLES; table++) {
		array__for_each(row, &snapshot->tables[table]) {
			if (row->calls || row->open_calls)
				return true;
		}
	}
	return false;
}

const struct execprof_overview *execprof_snapshot__overview(const struct execprof_snapshot *s)
{
	return &s->overview;
}

const struct execprof_row *execprof_snapshot__row(const struct execprof_snapshot *s,
						  enum execprof_table table, size_t index)
{
	if (table >= SNAPSHOT_TABLES || index >= s->tables[table].count)
		return NULL;
	return &s->tables[table].items[index];
}

const struct execprof_call *execprof_snapshot__running(const struct execprof_snapshot *s,
						       size_t index)
{
	return index < s->running.count ? &s->running.items[index] : NULL;
}

const char *execprof_snapshot__note(const struct execprof_snapshot *s, size_t index)
{
	return index < s->notes.count ? s->notes.items[index] : NULL;
}

void execprof_snapshot__free(struct execprof_snapshot *s)
{
	if (!s)
		return;
	for (int table = 0; table < SNAPSHOT_TABLES; table++)
		array__free(&s->tables[table]);
	array__for_each(text, &s->strings)
		free(*text);
	array__free(&s->strings);
	array__free(&s->notes);
	array__free(&s->running);
	free(s);
}
