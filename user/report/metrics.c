/* Prometheus' text format, for node_exporter's textfile collector. docs/formats.md lists them. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/series.h"

#define PREFIX "execprof_"

/* Two buckets to a power of two, from 66 us to 9 minutes. They end where the histogram's own do. */
#define FIRST_POWER 16
#define LAST_POWER 39

#define OF_ROW(member) offsetof(struct snapshot_row, member)
#define OF_FUNCTION(member) offsetof(struct execprof_function, member)
#define OF_GENERATION(member) offsetof(struct snapshot_generation, member)
#define OF_SNAPSHOT(member) offsetof(struct execprof_snapshot, member)

struct writer;

/* `entry` is NULL for a metric of the whole process. */
typedef void sample_fn(struct writer *writer, const struct snapshot_row *entry);

static sample_fn write_info, write_tracing, write_left_out, write_exact, write_summary_exact,
	write_histogram, write_token_waits, write_tokens;

struct metric {
	const char *name; /* its ending tells a counter from a gauge, and a time from a count */
	size_t member;
	const char *help;
	enum {
		OF_PROCESS,
		OF_EACH_FUNCTION,
		OF_EACH_MODULE,
		OF_EACH_ROW,
		UNDER_CUDA,
		IF_SETTLED,
		IF_BOUNDED,
		IF_ESTIMATED,
		IF_ERROR,
	} when;
	sample_fn *write; /* NULL to write `member` */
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
	{ "busy_exact", 0, "1 if the requests and components behind those two are exact.",
	  OF_PROCESS, write_summary_exact },
	{ "samples_total", OF_SNAPSHOT(overview.samples), "Samples of busy threads' stacks." },
	{ "sampled_seconds_total", OF_SNAPSHOT(overview.sampled_ns),
	  "The time that they stand for." },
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
	{ "settled_error_seconds", OF_ROW(row.settled_error_ns),
	  "How far that estimate may be out.", IF_ERROR },
	{ "stage_exact", 0, "1 if every call was counted and timed.", OF_EACH_ROW, write_exact },
	{ "call_duration_seconds", 0, "Host time of each call.", OF_EACH_ROW, write_histogram },
	{ "module_calls_total", OF_ROW(row.calls), "Calls of modules that are alike.",
	  OF_EACH_MODULE },
	{ "module_seconds_total", OF_ROW(row.total_ns), "Host time in them.", OF_EACH_MODULE },
	{ "module_self_seconds_total", OF_ROW(row.self_ns),
	  "The part of it outside the modules that they call.", OF_EACH_MODULE },
	{ "module_exact", 0, "1 if every call was counted and timed.", OF_EACH_MODULE,
	  write_exact },
	{ "function_seconds_total", OF_FUNCTION(total_ns), "Sampled time with it on the stack.",
	  OF_EACH_FUNCTION },
	{ "function_self_seconds_total", OF_FUNCTION(self_ns), "Sampled time with it innermost.",
	  OF_EACH_FUNCTION },
	{ "gen_ai_server_time_to_first_token_seconds", OF_GENERATION(first_token),
	  "From the start of a request to its first token.", OF_PROCESS, write_token_waits },
	{ "gen_ai_server_time_per_output_token_seconds", OF_GENERATION(between_tokens),
	  "From one token of a request to the next.", OF_PROCESS, write_token_waits },
	{ "gen_ai_client_token_usage_total", 0, "Tokens of prompts, and tokens generated.",
	  OF_PROCESS, write_tokens },
	{ NULL },
};

struct writer {
	FILE *out;
	bool tracing;
	const struct metric *metric;
	bool declared; /* the metric's HELP and TYPE are written, before its first sample */
	const struct series *series;
	const struct execprof_snapshot *snapshot; /* series->stages */
	const struct execprof_snapshot *whole;
	const char *model; /* a label of the samples at hand, or NULL */
	pid_t pid;
};

static void declare(struct writer *writer)
{
	const struct metric *metric = writer->metric;
	const char *type = strstr(metric->name, "_total") ? "counter" : "gauge";

	if (metric->write == write_histogram || metric->write == write_token_waits)
		type = "histogram";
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
	if (writer->model)
		add_label(writer, "gen_ai_request_model", writer->model);
	if (!entry)
		return;
	if (writer->metric->when != OF_EACH_MODULE)
		add_label(writer, "table", schema_tables[entry->table]);
	add_label(writer, "pipeline", entry->row.pipeline);
	add_label(writer, writer->metric->when == OF_EACH_MODULE ? "module" : "stage",
		  entry->row.name);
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

static void end_with_member(const struct writer *writer, const void *record)
{
	end_sample(writer, *(const uint64_t *)((const char *)record + writer->metric->member),
		   strstr(writer->metric->name, "_seconds"));
}

static void write_member(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", entry);
	end_with_member(writer, entry ? (const void *)entry : writer->snapshot);
}

static void write_function(struct writer *writer, const struct execprof_function *function)
{
	begin_sample(writer, "", NULL);
	add_label(writer, "function", function->name);
	add_label(writer, "module", function->module);
	add_label(writer, "file", function->file);
	fprintf(writer->out, ",line=\"%u\"", function->line);
	end_with_member(writer, function);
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
		left_out += since(SERIES_STAGES_MAX, writer->snapshot->tables[table].count);
	begin_sample(writer, "", NULL);
	end_sample(writer, left_out, false);
}

static void write_exact(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", entry);
	end_sample(writer, coverage__is_exact(entry->row.coverage), false);
}

static void write_summary_exact(struct writer *writer, const struct snapshot_row *entry)
{
	begin_sample(writer, "", NULL);
	end_sample(writer, coverage__is_exact(writer->snapshot->overview.coverage), false);
}

static void write_buckets(struct writer *writer, const struct snapshot_row *entry,
			  const struct histogram *if_any)
{
	const struct histogram *durations = if_any ?: &(struct histogram){ 0 };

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

static void write_histogram(struct writer *writer, const struct snapshot_row *entry)
{
	write_buckets(writer, entry, entry->durations);
}

static void write_token_waits(struct writer *writer, const struct snapshot_row *entry)
{
	for (size_t i = 0; i < MIN(writer->whole->generation.count, SERIES_STAGES_MAX); i++) {
		const struct snapshot_generation *generation = &writer->whole->generation.items[i];
		const struct token_waits *waits =
			(const void *)((const char *)generation + writer->metric->member);

		writer->model = generation->pipeline;
		write_buckets(writer, NULL, waits->durations);
	}
}

static void write_token_count(struct writer *writer, const char *type, uint64_t tokens)
{
	begin_sample(writer, "", NULL);
	add_label(writer, "gen_ai_token_type", type);
	end_sample(writer, tokens, false);
}

static void write_tokens(struct writer *writer, const struct snapshot_row *entry)
{
	for (size_t i = 0; i < MIN(writer->whole->generation.count, SERIES_STAGES_MAX); i++) {
		const struct snapshot_generation *generation = &writer->whole->generation.items[i];

		writer->model = generation->pipeline;
		if (!generation->lacks_prompt_tokens)
			write_token_count(writer, "input", generation->prompt_tokens);
		if (!generation->lacks_output_tokens)
			write_token_count(writer, "output", generation->output_tokens);
	}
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
		[IF_ERROR] = settled->estimated && !entry->lacks_settled_error,
	};

	return conditions[writer->metric->when];
}

static void write_stages(struct writer *writer, sample_fn *write)
{
	for (int table = 0; table < TABLES; table++) {
		const typeof(writer->snapshot->tables[0]) *rows = &writer->snapshot->tables[table];

		for (size_t i = 0; i < MIN(rows->count, SERIES_STAGES_MAX); i++) {
			if (applies(writer, &rows->items[i]))
				write(writer, &rows->items[i]);
		}
	}
}

/* Writes the samples of one metric for one process. */
static void write_samples(struct writer *writer)
{
	sample_fn *write = writer->metric->write ?: write_member;

	switch (writer->metric->when) {
	case OF_PROCESS:
		write(writer, NULL);
		break;
	case OF_EACH_FUNCTION:
		array__for_each(function, &writer->snapshot->functions)
			write_function(writer, function);
		break;
	case OF_EACH_MODULE:
		array__for_each(entry, &writer->series->modules)
			write(writer, *entry);
		break;
	default:
		write_stages(writer, write);
	}
}

int report__metrics(const struct execprof_snapshot *snapshots, size_t count, bool tracing,
		    FILE *out)
{
	struct series *series = calloc(count + 1, sizeof(*series));
	bool ok = series;

	for (size_t i = 0; ok && i < count; i++)
		ok = series__choose(&series[i], &snapshots[i]);
	for (const struct metric *metric = metrics; ok && metric->name; metric++) {
		struct writer writer = { out, tracing, metric };

		for (size_t i = 0; i < count; i++) {
			writer.series = &series[i];
			writer.snapshot = series[i].stages;
			writer.whole = &snapshots[i];
			writer.pid = snapshots[i].overview.pid;
			write_samples(&writer);
		}
	}
	for (size_t i = 0; series && i < count; i++)
		series__free(&series[i]);
	free(series);
	return report__flush(ok, out);
}
