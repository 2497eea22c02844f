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
struct family {
	uint64_t request_ns; /* open calls included */
	uint64_t hidden_ns;  /* the self time of callees that are not shown */
};

struct builder {
	struct execprof_snapshot *snapshot;
	const struct gpu *gpu;
	uint64_t now_ns;
	struct totals totals;
	struct map open;     /* of open_calls, by row */
	struct map families; /* of the pipelines that have run, by label */
	unsigned int marks;  /* 1 << coverage, for each in use */
};

const char *snapshot__keep(struct execprof_snapshot *snapshot, const char *raw)
{
	char text[1024], **slot = raw ? array__add(&snapshot->strings) : NULL;

	if (slot) {
		text__escape(text, sizeof(text), raw);
		*slot = strdup(text);
	}
	snapshot->incomplete |= raw && !(slot && *slot);
	return slot ? *slot : NULL;
}

bool snapshot__add_note(struct execprof_snapshot *snapshot, const char *note)
{
	const char *copy = snapshot__keep(snapshot, note);
	const char **slot = copy ? array__add(&snapshot->notes) : NULL;

	if (slot)
		*slot = copy;
	snapshot->incomplete |= !slot;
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
		open = map__add_id(&builder->open, (uintptr_t)span->row, sizeof(*open));
		if (!open) {
			builder->snapshot->incomplete = true;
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
		builder->snapshot->incomplete |= !call;
		if (call)
			*call = (struct execprof_call){
				.name = snapshot__keep(builder->snapshot, span->label->name),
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

static struct family *family_of(const struct builder *builder, const struct row *row)
{
	return map__get_id(&builder->families, (uintptr_t)row->pipeline);
}

static bool find_families(void *value, void *context)
{
	struct builder *builder = context;
	const struct label *label = value;

	for (const struct row *row = label->rows; row; row = row->next) {
		struct family *family = family_of(builder, row);

		if (!row->pipeline || !is_used(builder, row))
			continue;
		if (!family) {
			family = map__add_id(&builder->families, (uintptr_t)row->pipeline,
					     sizeof(*family));
			if (!family) {
				builder->snapshot->incomplete = true;
				continue;
			}
		}
		if (label->request)
			family->request_ns += time_seen(builder, row);
	}
	return true;
}

static uint64_t rank_of(const struct builder *builder, const struct row *row)
{
	return gpu__is_followed(builder->gpu) && row->label->kind != LABEL_CUDA
		       ? settled__rank(&row->settled)
		       : row->total_ns;
}

/*
 * A row with no calls stands in until its pipeline, or else its function, has been seen to run; and
 * for good if calls may have been missed.
 */
static bool is_shown(const struct builder *builder, const struct label *label,
		     const struct row *row)
{
	const struct family *family = family_of(builder, row);

	if (label->kind == LABEL_CALLEE)
		return family && 100 * MAX(time_seen(builder, row), rank_of(builder, row)) >
					 CALLEE_PERCENT_MIN * family->request_ns;
	if (is_used(builder, row) || row->coverage != COVERAGE_EXACT)
		return true;
	if (row->pipeline)
		return !family;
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
		struct family *family = family_of(builder, row);

		if (family && !is_shown(builder, label, row))
			family->hidden_ns += row->lent_ns;
	}
	return true;
}

static void copy_row(struct builder *builder, const struct label *label, const struct row *row)
{
	struct execprof_overview *overview = &builder->snapshot->overview;
	const int table = label->kind == LABEL_CALLEE ? EXECPROF_METHODS : (int)label->kind;
	struct snapshot_row *copy = array__add(&builder->snapshot->tables[table]);
	const struct family *family = label->request ? family_of(builder, row) : NULL;
	const struct open_calls *open = map__get_id(&builder->open, (uintptr_t)row);
	/* A lost event may have been any row's, or have changed what encloses it. */
	const enum coverage coverage =
		overview->lost_events ? COVERAGE_LOSSY : MAX(label->coverage, row->coverage);

	builder->snapshot->incomplete |= !copy;
	if (!copy)
		return;
	copy->rank_ns = rank_of(builder, row);
	copy->original = row;
	copy->row = (struct execprof_row){
		.name = snapshot__keep(builder->snapshot, label->name),
		.pipeline = snapshot__keep(builder->snapshot,
					   row->pipeline ? row->pipeline->name : NULL),
		.coverage = coverage__word(coverage),
		.calls = row->durations.count,
		.total_ns = row->total_ns,
		.self_ns = row->self_ns + (family ? family->hidden_ns : 0),
		.min_ns = row->durations.min,
		.p50_ns = histogram__percentile(&row->durations, 50),
		.p99_ns = histogram__percentile(&row->durations, 99),
		.max_ns = row->durations.max,
		.open_calls = row->open_calls + (open ? open->count : 0),
		.open_ns = row->open_ns + (open ? open->ns : 0),
		.overhead_ns = row->overhead_ns,
	};
	snapshot__copy_cuda(builder->gpu, row, overview->lost_events, &copy->row);
	overview->incomplete_calls += copy->row.open_calls;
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

static int by_rank(const void *first, const void *second)
{
	const struct snapshot_row *one = first, *other = second;
	const struct execprof_row *a = &one->row, *b = &other->row;
	int order = COMPARE(other->rank_ns, one->rank_ns);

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
			snapshot__add_note(builder->snapshot, note);
	}
	array__for_each(text, &ledger->notes)
		snapshot__add_note(builder->snapshot, *text);
}

struct execprof_snapshot *snapshot__take(struct collector *collector,
					 const struct execprof_overview *facts, uint64_t now_ns)
{
	struct execprof_snapshot *snapshot = calloc(1, sizeof(*snapshot));
	struct builder builder = { snapshot, &collector->gpu, now_ns, collector->totals,
				   .marks = 0 };
	struct execprof_overview *overview;

	if (!snapshot)
		return NULL;
	overview = &snapshot->overview;
	*overview = *facts;
	overview->command = snapshot__keep(snapshot, facts->command);
	overview->python = snapshot__keep(snapshot, facts->python);
	overview->engine = snapshot__keep(snapshot, facts->engine);
	overview->duration_ns = now_ns - collector->start_ns;
	overview->lost_events += collector->ledger.lost_events;
	overview->incomplete_calls = collector->ledger.unpaired_calls;

	timeline__preview(&collector->gpu.timeline);
	map__filter(&collector->threads, visit_thread, &builder);
	map__filter(&collector->suspended, visit_suspended, &builder);
	map__filter(&collector->ledger.labels, find_families, &builder);
	map__filter(&collector->ledger.labels, find_hidden_time, &builder);
	map__filter(&collector->ledger.labels, visit_label, &builder);
	summarise(&builder);
	copy_notes(&builder, &collector->ledger);
	snapshot__add_cuda(snapshot, collector);
	map__clear(&builder.open, free);
	map__clear(&builder.families, free);
	if (snapshot->incomplete) {
		execprof_snapshot__free(snapshot);
		return NULL;
	}
	for (int table = 0; table < SNAPSHOT_TABLES; table++)
		array__sort(&snapshot->tables[table], by_rank);
	return snapshot;
}

bool snapshot__has_calls(const struct execprof_snapshot *snapshot)
{
	for (int table = 0; table < SNAPSHOT_TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			if (entry->row.calls || entry->row.open_calls)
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
	return &s->tables[table].items[index].row;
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
	array__free(&s->sites);
	array__free(&s->groups);
	free(s);
}
