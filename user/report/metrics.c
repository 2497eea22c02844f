/* Prometheus' text format, for node_exporter's textfile collector. docs/metrics.md lists them. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define PREFIX "execprof_"
#define ROWS_MAX 200 /* in each table */

/* Two buckets to a power of two, from 66 us to 9 minutes. They end where the histogram's own do. */
#define FIRST_POWER 16
#define LAST_POWER 39

#define OF_ROW(member) offsetof(struct snapshot_row, member)
#define OF_SNAPSHOT(member) offsetof(struct execprof_snapshot, member)

struct metric {
	const char *name; /* its ending tells a counter from a gauge, and a time from a count */
	size_t member;
	const char *help;
	enum {
		ALWAYS,
		UNDER_CUDA,
		IF_SETTLED,
		IF_BOUNDED,
		IF_ESTIMATED
	} when;
};

static const struct metric of_snapshot[] = {
	{ "requests_total", OF_SNAPSHOT(requests), "Pipeline calls that have ended." },
	{ "busy_seconds_total", OF_SNAPSHOT(overview.total_ns),
	  "Time in pipeline calls, open ones too." },
	{ "ops_seconds_total", OF_SNAPSHOT(overview.ops_ns), "The part of it in components." },
	{ "lost_events_total", OF_SNAPSHOT(overview.lost_events), "Events that were dropped." },
	{ "lost_calls_total", OF_SNAPSHOT(overview.lost_calls), "Calls that went with them." },
	{ "overhead_seconds_total", OF_SNAPSHOT(overview.overhead_ns),
	  "Estimated cost to the target." },
	{ NULL },
};

static const struct metric of_rows[] = {
	{ "stage_seconds_total", OF_ROW(row.total_ns), "Host time in calls that have ended." },
	{ "overdue_seconds", OF_ROW(overdue_ns),
	  "Age of a call that is far beyond the usual, or 0." },
	{ "cuda_wait_seconds_total", OF_ROW(row.cuda_wait_ns), "Time blocked in CUDA.",
	  UNDER_CUDA },
	{ "launches_total", OF_ROW(row.launches), "Kernels and graphs launched.", UNDER_CUDA },
	{ "settled_low_seconds", OF_ROW(row.settled.low_ns), "Settled time so far, at least.",
	  IF_SETTLED },
	{ "settled_high_seconds", OF_ROW(row.settled.high_ns), "Settled time so far, at most.",
	  IF_BOUNDED },
	{ "settled_estimate_seconds", OF_ROW(row.settled.estimate_ns),
	  "Settled time so far, estimated.", IF_ESTIMATED },
	{ NULL },
};

struct writer {
	const struct execprof_snapshot *snapshot;
	pid_t pid;
	FILE *out;
};

static void declare(const struct writer *writer, const char *name, const char *type,
		    const char *help)
{
	fprintf(writer->out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
		type);
}

/* A snapshot's text has no line breaks. */
static void add_label(const struct writer *writer, const char *name, const char *text)
{
	fprintf(writer->out, ",%s=\"", name);
	for (; text && *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc('\\', writer->out);
		fputc(*text, writer->out);
	}
	fputc('"', writer->out);
}

/* `entry` is NULL for a metric of the whole process. */
static void begin_sample(const struct writer *writer, const char *name,
			 const struct snapshot_row *entry)
{
	fprintf(writer->out, PREFIX "%s{pid=\"%d\"", name, writer->pid);
	if (!entry)
		return;
	add_label(writer, "table", schema_tables[entry->table]);
	add_label(writer, "pipeline", entry->row.pipeline);
	add_label(writer, "stage", entry->row.name);
}

static void write_seconds(const struct writer *writer, uint64_t ns)
{
	fprintf(writer->out, "%llu.%09llu", ns / NS_PER_S, ns % NS_PER_S);
}

static void end_sample(const struct writer *writer, uint64_t value, bool is_time)
{
	fputs("} ", writer->out);
	if (is_time)
		write_seconds(writer, value);
	else
		fprintf(writer->out, "%" PRIu64, value);
	fputc('\n', writer->out);
}

static void declare_metric(const struct writer *writer, const struct metric *metric)
{
	declare(writer, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge",
		metric->help);
}

static void write_metric(const struct writer *writer, const struct metric *metric,
			 const struct snapshot_row *entry)
{
	const char *record = entry ? (const char *)entry : (const char *)writer->snapshot;

	begin_sample(writer, metric->name, entry);
	end_sample(writer, *(const uint64_t *)(record + metric->member),
		   strstr(metric->name, "_seconds"));
}

/* Gives the rows that are exported, one after another. Start with NULL. */
static const struct snapshot_row *next_row(const struct writer *writer,
					   const struct snapshot_row *entry)
{
	const typeof(writer->snapshot->tables[0]) *tables = writer->snapshot->tables;
	size_t index = entry ? entry - tables[entry->table].items + 1 : 0;

	for (int table = entry ? (int)entry->table : 0; table < TABLES; table++, index = 0) {
		if (index < MIN(tables[table].count, ROWS_MAX))
			return &tables[table].items[index];
	}
	return NULL;
}

static void write_rows(const struct writer *writer, const struct metric *metric)
{
	bool declared = false;

	for (const struct snapshot_row *entry = NULL; (entry = next_row(writer, entry));) {
		const struct execprof_settled *settled = &entry->row.settled;
		const bool applies[] = {
			[ALWAYS] = true,
			[UNDER_CUDA] = writer->snapshot->tables[EXECPROF_CUDA].count,
			[IF_SETTLED] = settled->status,
			[IF_BOUNDED] = settled->status && !settled->unbounded,
			[IF_ESTIMATED] = settled->estimated,
		};

		if (!applies[metric->when])
			continue;
		if (!declared)
			declare_metric(writer, metric);
		declared = true;
		write_metric(writer, metric, entry);
	}
}

static void write_histogram(const struct writer *writer, const struct snapshot_row *entry)
{
	const struct histogram *durations = entry->durations ?: &(struct histogram){ 0 };

	for (int half = 2 * FIRST_POWER; half <= 2 * LAST_POWER; half++) {
		const uint64_t limit_ns = ((2ULL + half % 2) << (half / 2 - 1)) - 1;

		begin_sample(writer, "call_duration_seconds_bucket", entry);
		fputs(",le=\"", writer->out);
		write_seconds(writer, limit_ns);
		fputc('"', writer->out);
		end_sample(writer, histogram__count_up_to(durations, limit_ns), false);
	}
	begin_sample(writer, "call_duration_seconds_bucket", entry);
	add_label(writer, "le", "+Inf");
	end_sample(writer, durations->count, false);
	begin_sample(writer, "call_duration_seconds_sum", entry);
	end_sample(writer, durations->sum, true);
	begin_sample(writer, "call_duration_seconds_count", entry);
	end_sample(writer, durations->count, false);
}

static void write_status(const struct writer *writer, bool tracing)
{
	const struct execprof_snapshot *snapshot = writer->snapshot;
	size_t left_out = 0;

	declare(writer, "info", "gauge", "What is traced.");
	begin_sample(writer, "info", NULL);
	add_label(writer, "version", EXECPROF_VERSION);
	add_label(writer, "python", snapshot->overview.python);
	add_label(writer, "engine", snapshot->overview.engine);
	add_label(writer, "note", snapshot->note);
	end_sample(writer, 1, false);
	declare(writer, "tracing", "gauge",
		"1 while the profiler runs, and 0 once it has stopped.");
	begin_sample(writer, "tracing", NULL);
	end_sample(writer, tracing, false);
	for (int table = 0; table < TABLES; table++)
		left_out += since(ROWS_MAX, snapshot->tables[table].count);
	declare(writer, "stages_left_out", "gauge", "Rows beyond the limit, which have no series.");
	begin_sample(writer, "stages_left_out", NULL);
	end_sample(writer, left_out, false);
}

/* Merging joins rows of one name, of which a single series twice would spoil the whole file. */
int report__metrics(const struct execprof_snapshot *snapshot, bool tracing, FILE *out)
{
	struct execprof_snapshot *joined = snapshot__merge(&snapshot, (const char *[]){ "" }, 1);
	const struct writer writer = { joined, snapshot->overview.pid, out };
	const struct snapshot_row *entry = NULL;

	if (!joined)
		return report__flush(false, out);
	write_status(&writer, tracing);
	for (const struct metric *metric = of_snapshot; metric->name; metric++) {
		declare_metric(&writer, metric);
		write_metric(&writer, metric, NULL);
	}
	for (const struct metric *metric = of_rows; metric->name; metric++)
		write_rows(&writer, metric);
	declare(&writer, "stage_exact", "gauge", "1 if every call was counted and timed.");
	while ((entry = next_row(&writer, entry))) {
		begin_sample(&writer, "stage_exact", entry);
		end_sample(&writer, coverage__is_exact(entry->row.coverage), false);
	}
	declare(&writer, "call_duration_seconds", "histogram", "Host time of each call.");
	while ((entry = next_row(&writer, entry)))
		write_histogram(&writer, entry);
	execprof_snapshot__free(joined);
	return report__flush(true, out);
}
