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

struct writer;

/* `entry` is NULL for a metric of the whole process. */
typedef void sample_fn(struct writer *writer, const struct snapshot_row *entry);

static sample_fn write_info, write_tracing, write_left_out, write_exact, write_histogram;

struct metric {
	const char *name; /* its ending tells a counter from a gauge, and a time from a count */
	size_t member;
	const char *help;
	enum {
		OF_PROCESS,
		OF_EACH_ROW,
		UNDER_CUDA,
		IF_SETTLED,
		IF_BOUNDED,
		IF_ESTIMATED
	} when;
	sample_fn *write; /* for one that is no member */
};

static const struct metric metrics[] = {
	{ "info", 0, "What is traced.", OF_PROCESS, write_info },
	{ "tracing", 0, "1 while the profiler runs, and 0 once it has stopped.", OF_PROCESS,
	  write_tracing },
	{ "stages_left_out", 0, "Rows beyond the limit, which have no series.", OF_PROCESS,
	  write_left_out },
	{ "requests_total", OF_SNAPSHOT(requests), "Pipeline calls that have ended." },
	{ "busy_seconds_total", OF_SNAPSHOT(overview.total_ns),
	  "Time in pipeline calls, open ones too." },
	{ "ops_seconds_total", OF_SNAPSHOT(overview.ops_ns), "The part of it in components." },
	{ "lost_events_total", OF_SNAPSHOT(overview.lost_events), "Events that were dropped." },
	{ "lost_calls_total", OF_SNAPSHOT(overview.lost_calls), "Calls that went with them." },
	{ "overhead_seconds_total", OF_SNAPSHOT(overview.overhead_ns),
	  "Estimated cost to the target." },
	{ "stage_seconds_total", OF_ROW(row.total_ns), "Host time in calls that have ended.",
	  OF_EACH_ROW },
	{ "overdue_seconds", OF_ROW(overdue_ns),
	  "Age of a call that is far beyond the usual, or 0.", OF_EACH_ROW },
	{ "cuda_wait_seconds_total", OF_ROW(row.cuda_wait_ns), "Time blocked in CUDA.",
	  UNDER_CUDA },
	{ "launches_total", OF_ROW(row.launches), "Kernels and graphs launched.", UNDER_CUDA },
	{ "settled_low_seconds", OF_ROW(row.settled.low_ns), "Settled time so far, at least.",
	  IF_SETTLED },
	{ "settled_high_seconds", OF_ROW(row.settled.high_ns), "Settled time so far, at most.",
	  IF_BOUNDED },
	{ "settled_estimate_seconds", OF_ROW(row.settled.estimate_ns),
	  "Settled time so far, estimated.", IF_ESTIMATED },
	{ "stage_exact", 0, "1 if every call was counted and timed.", OF_EACH_ROW, write_exact },
	{ "call_duration_seconds", 0, "Host time of each call.", OF_EACH_ROW, write_histogram },
	{ NULL },
};

struct writer {
	FILE *out;
	bool tracing;
	const struct metric *metric;
	bool declared; /* that one, which is done once and only if it has a sample */
	const struct execprof_snapshot *snapshot;
	pid_t pid;
};

static void declare(struct writer *writer)
{
	const struct metric *metric = writer->metric;
	const char *type = metric->write == write_histogram ? "histogram"
			   : strstr(metric->name, "_total") ? "counter"
							    : "gauge";

	if (!writer->declared)
		fprintf(writer->out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n",
			metric->name, metric->help, metric->name, type);
	writer->declared = true;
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

static void begin_sample(struct writer *writer, const char *suffix,
			 const struct snapshot_row *entry)
{
	declare(writer);
	fprintf(writer->out, PREFIX "%s%s{pid=\"%d\"", writer->metric->name, suffix, writer->pid);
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

static void write_member(struct writer *writer, const struct snapshot_row *entry)
{
	const char *record = entry ? (const char *)entry : (const char *)writer->snapshot;

	begin_sample(writer, "", entry);
	end_sample(writer, *(const uint64_t *)(record + writer->metric->member),
		   strstr(writer->metric->name, "_seconds"));
}

static void write_info(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", NULL);
	add_label(writer, "version", EXECPROF_VERSION);
	add_label(writer, "python", writer->snapshot->overview.python);
	add_label(writer, "engine", writer->snapshot->overview.engine);
	add_label(writer, "note", writer->snapshot->note);
	end_sample(writer, 1, false);
}

static void write_tracing(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", NULL);
	end_sample(writer, writer->tracing, false);
}

static void write_left_out(struct writer *writer, const struct snapshot_row *entry)
{
	size_t left_out = 0;

	for (int table = 0; table < TABLES; table++)
		left_out += since(ROWS_MAX, writer->snapshot->tables[table].count);
	begin_sample(writer, "", NULL);
	end_sample(writer, left_out, false);
}

static void write_exact(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", entry);
	end_sample(writer, coverage__is_exact(entry->row.coverage), false);
}

static void write_histogram(struct writer *writer, const struct snapshot_row *entry)
{
	const struct histogram *durations = entry->durations ?: &(struct histogram){ 0 };

	for (int half = 2 * FIRST_POWER; half <= 2 * LAST_POWER; half++) {
		const uint64_t limit_ns = ((2ULL + half % 2) << (half / 2 - 1)) - 1;

		begin_sample(writer, "_bucket", entry);
		fputs(",le=\"", writer->out);
		write_seconds(writer, limit_ns);
		fputc('"', writer->out);
		end_sample(writer, histogram__count_up_to(durations, limit_ns), false);
	}
	begin_sample(writer, "_bucket", entry);
	add_label(writer, "le", "+Inf");
	end_sample(writer, durations->count, false);
	begin_sample(writer, "_sum", entry);
	end_sample(writer, durations->sum, true);
	begin_sample(writer, "_count", entry);
	end_sample(writer, durations->count, false);
}

static bool applies(const struct writer *writer, const struct snapshot_row *entry)
{
	const struct execprof_settled *settled = &entry->row.settled;
	const bool conditions[] = {
		[OF_EACH_ROW] = true,
		[UNDER_CUDA] = writer->snapshot->tables[EXECPROF_CUDA].count,
		[IF_SETTLED] = settled->status,
		[IF_BOUNDED] = settled->status && !settled->unbounded,
		[IF_ESTIMATED] = settled->estimated,
	};

	return conditions[writer->metric->when];
}

/* Of one metric and one process. */
static void write_samples(struct writer *writer)
{
	sample_fn *write = writer->metric->write ?: write_member;

	if (writer->metric->when == OF_PROCESS) {
		write(writer, NULL);
		return;
	}
	for (int table = 0; table < TABLES; table++) {
		const typeof(writer->snapshot->tables[0]) *rows = &writer->snapshot->tables[table];

		for (size_t i = 0; i < MIN(rows->count, ROWS_MAX); i++) {
			if (applies(writer, &rows->items[i]))
				write(writer, &rows->items[i]);
		}
	}
}

int report__metrics(const struct execprof_snapshot *snapshots, size_t count, bool tracing,
		    FILE *out)
{
	struct execprof_snapshot **joined = calloc(count + 1, sizeof(*joined));
	bool whole = joined;

	/* Merging joins rows of one name, of which a single series twice would spoil the file. */
	for (size_t i = 0; whole && i < count; i++) {
		const struct execprof_snapshot *snapshot = &snapshots[i];

		joined[i] = snapshot__merge(&snapshot, NULL, 1);
		whole = joined[i];
	}
	for (const struct metric *metric = metrics; whole && metric->name; metric++) {
		struct writer writer = { out, tracing, metric };

		for (size_t i = 0; i < count; i++) {
			writer.snapshot = joined[i];
			writer.pid = snapshots[i].overview.pid;
			write_samples(&writer);
		}
	}
	for (size_t i = 0; joined && i < count; i++)
		execprof_snapshot__free(joined[i]);
	free(joined);
	return report__flush(whole, out);
}
