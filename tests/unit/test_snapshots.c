/* What must hold of the snapshots of any program: seeded random ones, on the collector alone. */
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/snapshot.h"

#define PROGRAMS 60
#define PERIODS 8
#define STEPS_A_PERIOD 150
#define THREADS 3
#define DEPTH_MAX 6

static const struct {
	const char *name;
	enum label_kind kind;
	const char *pipeline;
} functions[] = {
	{ "request", LABEL_METHOD, "Base" },
	{ "request", LABEL_METHOD, "Refiner" },
	{ "component/a", LABEL_COMPONENT },
	{ "component/\"b\"\x1b", LABEL_COMPONENT },
	{ "step", LABEL_METHOD },
	{ "encode", LABEL_METHOD },
};

struct program {
	struct collector collector;
	uint64_t seed, now_ns;
	uint64_t ended;	   /* calls that began and ended since the statistics did */
	uint64_t start_ns; /* of those */
};

static void begin(struct program *program, uint64_t seed)
{
	*program = (struct program){ .seed = seed, .now_ns = 1000, .start_ns = 1000 };
	collector__begin(&program->collector, program->now_ns);
}

static void run(struct program *program)
{
	struct collector *collector = &program->collector;

	for (int step = 0; step < STEPS_A_PERIOD; step++) {
		const uint64_t dice = random_next(&program->seed);
		struct thread *thread = collector__thread(collector, 1 + dice % THREADS);
		const size_t depth = thread->stack.count, which = dice / 8 % ARRAY_SIZE(functions);
		const char *pipeline = functions[which].pipeline;

		program->now_ns += 1 + (random_next(&program->seed) >> (34 + dice / 64 % 20));
		if (depth == DEPTH_MAX || (depth && dice >> 63)) {
			program->ended += thread__top(thread)->begin_ns > program->start_ns;
			collector__exit(collector, thread, depth, program->now_ns);
			continue;
		}
		collector__enter(
			collector, thread,
			&(struct span){
				stats__label(&collector->stats, functions[which].kind,
					     functions[which].name),
				pipeline ? stats__label(&collector->stats, LABEL_PIPELINE, pipeline)
					 : NULL,
				depth + 1, program->now_ns });
	}
}

static struct execprof_snapshot *look(struct program *program, struct period period)
{
	const struct execprof_overview facts = { 1, "program", .engine = "uprobe" };
	struct execprof_snapshot *snapshot =
		collector__snapshot(&program->collector, &facts, period, program->now_ns);

	assert_non_null(snapshot);
	return snapshot;
}

static void assert_consistent(const struct execprof_snapshot *snapshot, uint64_t calls)
{
	uint64_t in_rows = 0, in_tree = 0;

	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			in_rows += entry->row.calls;
			assert_int_equal(entry->durations ? entry->durations->count : 0,
					 entry->row.calls);
		}
	}
	array__for_each(branch, &snapshot->tree)
		in_tree += branch->calls;
	assert_int_equal(in_rows, calls);
	assert_int_equal(in_tree, calls);
	array__for_each(request, &snapshot->slowest) {
		uint64_t ns = 0;

		array__for_each(stage, &request->stages)
			ns += stage->ns;
		assert_int_equal(ns, request->ns);
	}
}

static void assert_same_rows(const struct execprof_snapshot *a, const struct execprof_snapshot *b)
{
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &a->tables[table]) {
			const struct snapshot_row *other =
				snapshot__find(b, snapshot_row__name(entry));

			assert_non_null(other);
			assert_int_equal(other->row.calls, entry->row.calls);
			assert_int_equal(other->row.total_ns, entry->row.total_ns);
			assert_int_equal(other->row.self_ns, entry->row.self_ns);
			assert_in_range(other->row.p50_ns,
					entry->row.p50_ns - entry->row.p50_ns / 64,
					entry->row.p50_ns + entry->row.p50_ns / 64);
		}
	}
}

static void periods_merge_into_the_whole(void **state)
{
	for (uint64_t seed = 0; seed < PROGRAMS; seed++) {
		struct execprof_snapshot *parts[PERIODS], *merged, *whole;
		struct baseline baselines[PERIODS + 1] = { 0 };
		struct program program;

		begin(&program, seed);
		for (int i = 0; i < PERIODS; i++) {
			const uint64_t before = program.ended;

			run(&program);
			parts[i] =
				look(&program, (struct period){ &baselines[i], &baselines[i + 1] });
			assert_consistent(parts[i], program.ended - before);
		}
		whole = look(&program, (struct period){ 0 });
		merged = snapshot__merge((const struct execprof_snapshot *const *)parts, NULL,
					 PERIODS);
		assert_consistent(merged, program.ended);
		assert_same_rows(whole, merged);
		assert_int_equal(merged->overview.total_ns, whole->overview.total_ns);
		assert_int_equal(merged->requests, whole->requests);
		for (int i = 0; i < PERIODS; i++) {
			execprof_snapshot__free(parts[i]);
			baseline__free(&baselines[i + 1]);
		}
		execprof_snapshot__free(whole);
		execprof_snapshot__free(merged);
		collector__free(&program.collector);
	}
}

static void a_reset_forgets_all_before_it(void **state)
{
	for (uint64_t seed = 0; seed < PROGRAMS; seed++) {
		struct execprof_snapshot *snapshot;
		struct baseline earlier = { 0 };
		struct program program;

		begin(&program, seed);
		run(&program);
		execprof_snapshot__free(look(&program, (struct period){ NULL, &earlier }));
		collector__reset(&program.collector, program.now_ns);
		program.start_ns = program.now_ns;
		program.ended = 0;
		run(&program);
		snapshot = look(&program, (struct period){ seed % 2 ? &earlier : NULL });
		assert_consistent(snapshot, program.ended);
		assert_int_equal(snapshot->overview.duration_ns, program.now_ns - program.start_ns);
		array__for_each(thread, &snapshot->threads)
			assert_in_range(thread->total_ns, 0, snapshot->overview.duration_ns);
		execprof_snapshot__free(snapshot);
		baseline__free(&earlier);
		collector__free(&program.collector);
	}
}

/* One request of 1,000,000 ns, which spends so long in a callee. */
static struct execprof_snapshot *with_callee(struct program *program, uint64_t callee_ns)
{
	struct collector *collector = &program->collector;
	struct stats *stats = &collector->stats;
	struct thread *thread;

	begin(program, 0);
	thread = collector__thread(collector, 1);
	collector__enter(collector, thread,
			 &(struct span){ stats__label(stats, LABEL_METHOD, "request"),
					 stats__label(stats, LABEL_PIPELINE, "Base"), 1, 2000 });
	collector__enter(
		collector, thread,
		&(struct span){ stats__label(stats, LABEL_CALLEE, "callback"), NULL, 2, 2000 });
	collector__exit(collector, thread, 2, 2000 + callee_ns);
	collector__exit(collector, thread, 1, program->now_ns = 1002000);
	return look(program, (struct period){ 0 });
}

static void a_callee_that_one_worker_lists_has_every_workers_calls(void **state)
{
	struct program programs[2];
	struct execprof_snapshot *parts[] = { with_callee(&programs[0], 5000),
					      with_callee(&programs[1], 300000) };
	struct execprof_snapshot *sum =
		snapshot__merge((const struct execprof_snapshot *const *)parts, NULL, 2);
	const struct execprof_row *callee =
		execprof_snapshot__find(sum, EXECPROF_METHODS, "callback", NULL);

	assert_null(execprof_snapshot__find(parts[0], EXECPROF_METHODS, "callback", NULL));
	assert_int_equal(callee->calls, 2);
	assert_int_equal(callee->self_ns, 305000);
	assert_string_equal(callee->coverage, "exact");
	assert_int_equal(execprof_snapshot__pipeline(sum, "Base")->self_ns, 2000000 - 305000);
	execprof_snapshot__free(sum);
	for (int i = 0; i < 2; i++) {
		execprof_snapshot__free(parts[i]);
		collector__free(&programs[i].collector);
	}
}

static char *written(const struct execprof_snapshot *snapshot, enum execprof_format format)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(execprof_snapshot__write(snapshot, format, EXECPROF_US, out), 0);
	fclose(out);
	return text;
}

static void assert_survives_saving(const struct execprof_snapshot *snapshot)
{
	FILE *file = fdopen(memfd_create("report", 0), "w");
	struct execprof_snapshot *loaded;
	struct execprof_error error;
	char path[32];

	assert_int_equal(execprof_snapshot__write(snapshot, EXECPROF_JSON, EXECPROF_MS, file), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	loaded = snapshot__load(path, &error);
	assert_non_null(loaded);
	for (enum execprof_format format = EXECPROF_TEXT; format <= EXECPROF_CSV; format++) {
		char *before = written(snapshot, format), *after = written(loaded, format);

		assert_string_equal(after, before);
		free(before);
		free(after);
	}
	execprof_snapshot__free(loaded);
	fclose(file);
}

static void a_saved_report_prints_the_same_in_every_format(void **state)
{
	for (uint64_t seed = 0; seed < PROGRAMS / 4; seed++) {
		struct execprof_snapshot *kinds[3];
		struct baseline earlier = { 0 };
		struct program program;

		begin(&program, seed);
		run(&program);
		kinds[0] = look(&program, (struct period){ NULL, &earlier });
		run(&program);
		kinds[1] = look(&program, (struct period){ &earlier });
		kinds[2] = snapshot__merge((const struct execprof_snapshot *const *)kinds, NULL, 2);
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			assert_survives_saving(kinds[i]);
			execprof_snapshot__free(kinds[i]);
		}
		baseline__free(&earlier);
		collector__free(&program.collector);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(periods_merge_into_the_whole),
		cmocka_unit_test(a_reset_forgets_all_before_it),
		cmocka_unit_test(a_callee_that_one_worker_lists_has_every_workers_calls),
		cmocka_unit_test(a_saved_report_prints_the_same_in_every_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
