/*
 * Reports overlap when a file is given twice, or a merged report with one of its parts, or a run
 * with one of its intervals. Calls cannot be subtracted from a report, so one of the two has to be
 * left out.
 *
 * Each report is reduced to periods: one process, from one time to another. Reports are accepted
 * from the longest to the shortest, and one is left out if any of its periods intersects an
 * accepted period of the same process. If the accepted periods do not cover all of it, calls are
 * lost, and the merge is marked as partial.
 */
#include "snapshot/overlap.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"

/* `started` has millisecond precision and its own clock, so adjacent intervals seem to overlap. */
#define SLACK_S_MIN 0.002
#define SLACK_S_MAX 0.02
#define FNV_PRIME 0x100000001b3

/* A period of one process's life that a report covers. */
struct period {
	struct snapshot_process process;
	size_t part;
	bool is_interval;
	double begin_s; /* 0 if unknown */
	double length_s;
};

struct periods {
	struct period *items;
	size_t count;
	size_t capacity;
};

/* One report of the merge. */
struct input {
	size_t part;
	double length_s;
	struct periods periods;
};

void snapshot__identify_host(struct execprof_snapshot *snapshot)
{
	FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
	struct stat namespace;
	char text[32];

	if (boot && !stat("/proc/self/ns/pid", &namespace)) {
		uint64_t hash = namespace.st_ino;

		for (int byte; (byte = fgetc(boot)) != EOF;)
			hash = (hash ^ byte) * FNV_PRIME;
		snprintf(text, sizeof(text), "%016" PRIx64, hash);
		snapshot->host_id = snapshot__keep(snapshot, text);
	}
	if (boot)
		fclose(boot);
}

struct snapshot_process snapshot__as_process(const struct execprof_snapshot *snapshot)
{
	const struct execprof_overview *overview = &snapshot->overview;

	return (struct snapshot_process){
		.host = snapshot->host,
		.host_id = snapshot->host_id,
		.pid = overview->pid,
		.command = overview->command,
		.note = snapshot->note,
		.started = snapshot->started,
		.duration_ns = overview->duration_ns,
		.requests = snapshot->requests,
		.total_ns = overview->total_ns,
		.ops_ns = overview->ops_ns,
		.lost_events = overview->lost_events,
		.lacks_modules = snapshot->lacks_modules,
	};
}

static double seconds_of(const char *started)
{
	struct tm utc = { 0 };
	const char *fraction = started ? strptime(started, "%Y-%m-%dT%H:%M:%S", &utc) : NULL;

	if (!fraction)
		return 0;
	return (double)timegm(&utc) + (*fraction == '.' ? MIN(strtod(fraction, NULL), 1) : 0);
}

static bool add_period(struct input *input, const struct execprof_snapshot *report,
		       struct snapshot_process process)
{
	struct period *period = array__add(&input->periods);

	if (!period)
		return false;
	*period = (struct period){ process, input->part, report->interval,
				   seconds_of(process.started ?: report->started),
				   (double)process.duration_ns / 1e9 };
	input->length_s += period->length_s;
	return true;
}

static bool read_input(struct input *input, const struct execprof_snapshot *report)
{
	bool ok =
		report->processes.count || add_period(input, report, snapshot__as_process(report));

	array__for_each(process, &report->processes)
		ok = ok && add_period(input, report, *process);
	return ok;
}

static bool is_same_process(const struct snapshot_process *a, const struct snapshot_process *b)
{
	return a->pid == b->pid && !text__compare(a->host, b->host) &&
	       (!a->host_id || !b->host_id || !strcmp(a->host_id, b->host_id));
}

/* The seconds that both cover; negative if they share no call. */
static double shared_s(const struct period *a, const struct period *b)
{
	const struct period *shorter = a->length_s < b->length_s ? a : b;
	const struct period *longer = shorter == a ? b : a;
	const double both_s = MIN(a->begin_s + a->length_s, b->begin_s + b->length_s) -
			      MAX(a->begin_s, b->begin_s);

	if (!is_same_process(&a->process, &b->process))
		return -1;
	/* No two runs are equally long to the nanosecond. */
	if (a->process.duration_ns == b->process.duration_ns &&
	    (!a->process.started || !b->process.started || a->begin_s == b->begin_s))
		return a->length_s;
	if (!a->begin_s || !b->begin_s)
		return -1;
	/* The last interval of a run may be shorter than the slack. */
	if (shorter->is_interval && !longer->is_interval && shorter->length_s < 2 * SLACK_S_MIN)
		return both_s > -SLACK_S_MIN ? shorter->length_s : -1;
	return both_s > MIN(MAX(shorter->length_s / 2, SLACK_S_MIN), SLACK_S_MAX) ? both_s : -1;
}

/* Compares a report with the periods that are in the merge so far. */
static struct overlap compare(const struct input *input, const struct periods *kept)
{
	struct overlap overlap = { 0 };
	bool has_more = false;

	array__for_each(period, &input->periods) {
		double covered_s = -1;

		array__for_each(other, kept) {
			const double both_s = shared_s(period, other);

			if (both_s < 0)
				continue;
			covered_s = MAX(covered_s, 0) + both_s + SLACK_S_MAX;
			overlap = (struct overlap){ true, other->part };
		}
		has_more |= covered_s < period->length_s;
	}
	overlap.is_lost = overlap.left_out && has_more;
	return overlap;
}

static bool keep(struct periods *kept, const struct input *input)
{
	array__for_each(period, &input->periods) {
		struct period *copy = array__add(kept);

		if (!copy)
			return false;
		*copy = *period;
	}
	return true;
}

static int by_length(const void *first, const void *second)
{
	const struct input *a = first, *b = second;

	return COMPARE(b->length_s, a->length_s) ?: COMPARE(a->part, b->part);
}

bool snapshot__find_overlaps(const struct execprof_snapshot *const *parts, size_t count,
			     struct overlap *overlaps)
{
	struct input *inputs = calloc(count + 1, sizeof(*inputs));
	struct periods kept = { 0 };
	bool ok = true;

	if (!inputs)
		return false;
	for (size_t i = 0; ok && i < count; i++) {
		inputs[i].part = i;
		ok = read_input(&inputs[i], parts[i]);
	}
	qsort(inputs, count, sizeof(*inputs), by_length);
	for (struct input *input = inputs; ok && input < inputs + count; input++) {
		overlaps[input->part] = compare(input, &kept);
		ok = overlaps[input->part].left_out || keep(&kept, input);
	}
	/* A report that was accepted later may cover the rest of one that was left out. */
	for (struct input *input = inputs; input < inputs + count; input++) {
		if (ok && overlaps[input->part].is_lost)
			overlaps[input->part] = compare(input, &kept);
		array__free(&input->periods);
	}
	array__free(&kept);
	free(inputs);
	return ok;
}
