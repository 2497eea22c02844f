/* The collector and its snapshots, on made-up events. */
#include "unit.h"

#include <string.h>

#include "collect/snapshot.h"
#include "runtimes/cuda/attribution.h"

#define START 1000

static struct collector collector;
static struct attribution cuda;
static struct execprof_snapshot *snapshot;

static int set_up(void **state)
{
	collector = (struct collector){ 0 };
	cuda = (struct attribution){ 0 };
	attribution__init(&cuda, &collector, NULL);
	collector__begin(&collector, START);
	return 0;
}

static int tear_down(void **state)
{
	execprof_snapshot__free(snapshot);
	snapshot = NULL;
	collector__free(&collector);
	attribution__free(&cuda);
	return 0;
}

static struct thread *thread(uint32_t tid)
{
	return collector__thread(&collector, tid);
}

/* The name tells the kind: component/x, cuX, _callee, a capitalised pipeline, or else a method. */
static void enter(uint32_t tid, const char *name, uint64_t key, uint64_t time)
{
	struct stats *stats = &collector.stats;
	struct span call = { .key = key, .begin_ns = time };

	if (name[0] >= 'A' && name[0] <= 'Z') {
		call.pipeline = stats__label(stats, LABEL_PIPELINE, name);
		call.label = stats__label(stats, LABEL_METHOD, "request");
	} else if (name[0] == '_') {
		call.label = stats__label(stats, LABEL_CALLEE, name);
	} else if (!strncmp(name, "cu", 2)) {
		call.label = stats__label(stats, LABEL_DEVICE, name);
		attribution__thread(&cuda, thread(tid))->call =
			(struct gpu_call){ GPU_SYNC_DEVICE, .begin_ns = time };
	} else {
		call.label = stats__label(stats, strchr(name, '/') ? LABEL_COMPONENT : LABEL_METHOD,
					  name);
	}
	collector__enter(&collector, thread(tid), &call);
}

static void leave(uint32_t tid, uint64_t key, uint64_t time)
{
	collector__exit(&collector, thread(tid), key, time);
}

static void call(const char *name, uint64_t begin, uint64_t end)
{
	enter(1, name, 99, begin);
	leave(1, 99, end);
}

static const struct execprof_overview *look(uint64_t now)
{
	execprof_snapshot__free(snapshot);
	snapshot = collector__snapshot(&collector, &(struct execprof_overview){ 0 },
				       (struct period){ 0 }, now);
	assert_non_null(snapshot);
	return execprof_snapshot__overview(snapshot);
}

static struct execprof_row row(const char *name, const char *pipeline)
{
	const struct execprof_row *found;

	for (int table = 0; table < TABLES; table++) {
		for (size_t i = 0; (found = execprof_snapshot__row(snapshot, table, i)); i++) {
			if (!strcmp(found->name, name) &&
			    !strcmp(found->pipeline ? found->pipeline : "", pipeline))
				return *found;
		}
	}
	fail_msg("no row %s", name);
	return (struct execprof_row){ 0 };
}

static void self_time_leaves_out_callees(void **state)
{
	enter(1, "outer", 1, 2000);
	call("inner", 2010, 2030);
	call("inner", 2040, 2080);
	enter(2, "inner", 1, 2050);
	leave(1, 1, 2100);
	leave(2, 1, 2110);
	assert_int_equal(look(3000)->total_ns, 160);
	assert_int_equal(row("outer", "").total_ns, 100);
	assert_int_equal(row("outer", "").self_ns, 40);
	assert_int_equal(row("inner", "").calls, 3);
	assert_int_equal(row("inner", "").total_ns, 120);
	assert_int_equal(row("inner", "").min_ns, 20);
	assert_int_equal(row("inner", "").p50_ns, 40);
	assert_int_equal(row("inner", "").max_ns, 60);
}

static void recursion_adds_its_time_once_even_under_an_open_call(void **state)
{
	enter(1, "f", 1, 2000);
	enter(1, "f", 2, 2010);
	enter(1, "f", 3, 2020);
	call("cuSync", 2021, 2026);
	leave(1, 3, 2030);
	leave(1, 2, 2050);
	look(2060);
	assert_int_equal(row("f", "").total_ns, 40);
	assert_int_equal(row("f", "").open_ns, 60);
	leave(1, 1, 2100);
	look(3000);
	assert_int_equal(row("f", "").calls, 3);
	assert_int_equal(row("f", "").total_ns, 100);
	assert_int_equal(row("f", "").cuda_wait_ns, 5);
	assert_int_equal(row("f", "").open_calls, 0);
}

static void straddling_calls_stay_out_of_the_statistics(void **state)
{
	call("before", START - 20, START - 10);
	enter(1, "Video", 1, START - 5);
	call("component/unet", START + 100, START + 400);
	leave(1, 1, START + 500);
	enter(1, "Video", 1, START + 600);
	enter(1, "component/unet", 2, START + 700);
	assert_int_equal(look(START + 900)->incomplete_calls, 3);
	assert_int_equal(row("before", "").calls + row("before", "").open_calls, 0);
	assert_int_equal(row("request", "Video").calls, 0);
	assert_int_equal(row("request", "Video").open_ns, 800);
	assert_int_equal(row("component/unet", "Video").total_ns, 300);
	assert_int_equal(snapshot->overview.total_ns, 800);
	assert_int_equal(snapshot->overview.ops_ns, 500);
	assert_true(snapshot->overview.framework_tax == 0.375);
	assert_string_equal(execprof_snapshot__running(snapshot, 1)->name, "component/unet");
	assert_int_equal(execprof_snapshot__running(snapshot, 1)->age_ns, 200);
}

static void a_call_seen_only_at_its_end_adds_no_time_twice(void **state)
{
	call("step", START + 100, START + 400);
	call("loop", 0, START + 500);
	assert_int_equal(look(START + 900)->total_ns, 500);
	assert_int_equal(row("loop", "").open_ns, 500);
}

static void nested_pipelines_and_components_count_once_in_the_summary(void **state)
{
	call("component/vae", 1500, 1600);
	enter(1, "Outer", 1, 2000);
	enter(1, "Inner", 2, 2010);
	enter(1, "component/unet", 3, 2020);
	call("component/vae", 2030, 2040);
	leave(1, 3, 2050);
	leave(1, 2, 2060);
	call("component/vae", 2070, 2090);
	leave(1, 1, 2100);
	assert_int_equal(look(3000)->total_ns, 100);
	assert_int_equal(snapshot->overview.ops_ns, 50);
	assert_int_equal(row("component/vae", "").total_ns, 100);
	assert_int_equal(row("component/vae", "Inner").total_ns, 10);
	assert_int_equal(row("component/vae", "Outer").total_ns, 20);
}

static void a_small_callee_gives_its_time_back_to_the_request(void **state)
{
	enter(1, "Pipeline", 1, 2000);
	call("_small", 2000, 2005);
	call("_large", 2100, 2200);
	leave(1, 1, 3000);
	enter(1, "Pipeline", 1, 3000); /* still open, so not in the statistics */
	call("_small", 3000, 3004);
	look(3010);
	assert_int_equal(snapshot->tables[EXECPROF_METHODS].count, 2);
	assert_int_equal(row("_large", "Pipeline").self_ns, 100);
	assert_int_equal(row("request", "Pipeline").self_ns, 900);
	call("_small", 3010, 3020);
	look(3020);
	assert_int_equal(row("_small", "Pipeline").calls, 3);
	assert_int_equal(row("request", "Pipeline").self_ns, 895);
}

static void the_cost_of_hits_goes_to_the_calls_around_them_once(void **state)
{
	thread(1)->cost_ns = 7;
	enter(1, "recursive", 1, 2000);
	thread(1)->cost_ns = 10;
	enter(1, "recursive", 2, 2100);
	thread(1)->cost_ns = 30;
	leave(1, 2, 2200);
	enter(1, "short", 2, 2200);
	thread(1)->cost_ns = 50;
	leave(1, 2, 2205);
	leave(1, 1, 2300);
	look(3000);
	assert_int_equal(row("recursive", "").overhead_ns, 43);
	assert_int_equal(row("short", "").overhead_ns, 5);
}

/* Of a request of 2,000 ns, whose probes cost 100 outside its one operator. */
static void expect_uncertainty(uint64_t raw_other_ns, uint64_t other_ns, uint64_t uncertainty_ns)
{
	tear_down(NULL);
	set_up(NULL);
	stats__label(&collector.stats, LABEL_PIPELINE, "Net")->net_of_probes = true;
	enter(1, "Net", 1, 2000);
	thread(1)->cost_ns = 100;
	call("aten/add", 2000 + raw_other_ns, 4000);
	leave(1, 1, 4000);
	assert_int_equal(look(5000)->ops_ns, 2000 - raw_other_ns);
	assert_int_equal(snapshot->other_ns, other_ns);
	assert_int_equal(snapshot->uncertainty_ns, uncertainty_ns);
}

static void the_uncertainty_allows_for_cheap_and_for_cold_hits(void **state)
{
	expect_uncertainty(80, 0, 50);
	expect_uncertainty(120, 20, 50);
	expect_uncertainty(250, 150, 150);
	expect_uncertainty(1000, 900, 200);
}

static void there_is_no_tax_under_cuda(void **state)
{
	enter(1, "Pipe", 1, 2000);
	call("cuSync", 2010, 2090);
	leave(1, 1, 2100);
	assert_true(look(3000)->framework_tax < 0);
	assert_int_equal(row("request", "Pipe").cuda_wait_ns, 80);
	assert_int_equal(row("cuSync", "Pipe").cuda_wait_ns, 80);
}

static void a_missing_exit_is_marked_and_not_timed(void **state)
{
	enter(1, "outer", 1, 2000);
	enter(1, "lost", 2, 2010);
	leave(1, 1, 2100);
	leave(1, 2, 2200);
	assert_int_equal(look(3000)->incomplete_calls, 1);
	assert_int_equal(row("lost", "").calls, 0);
	assert_string_equal(row("lost", "").coverage, "unpaired");
	assert_int_equal(row("outer", "").total_ns, 100);
	assert_non_null(strstr(execprof_snapshot__note(snapshot, 0), "[unpaired]"));
}

static void a_generator_is_one_call_across_threads(void **state)
{
	enter(1, "generator", 7, 2000);
	collector__suspend(&collector, thread(1), 7, 2010);
	enter(2, "consumer", 1, 2020);
	assert_true(collector__resume(&collector, thread(2), 7, false, 2030));
	leave(2, 7, 2050);
	leave(2, 1, 2060);
	assert_false(collector__resume(&collector, thread(2), 7, false, 2070));
	look(3000);
	assert_int_equal(row("generator", "").calls, 1);
	assert_int_equal(row("generator", "").total_ns, 50);
	assert_int_equal(row("generator", "").self_ns, 30);
	assert_int_equal(row("consumer", "").self_ns, 20);
}

static void limits_are_flagged_and_idle_threads_forgotten(void **state)
{
	for (uint32_t tid = 2; tid < 100000; tid++) {
		enter(tid, "brief", 1, 2000);
		leave(tid, 1, 2001);
	}
	assert_in_range(map__count(&collector.threads), 1, COLLECTOR_THREADS_KEPT);
	for (uint64_t key = 0; key < COLLECTOR_DEPTH_MAX + 3; key++)
		enter(1, "deep", key, 2000);
	assert_int_equal(look(3000)->lost_events, 3);
	assert_string_equal(row("deep", "").coverage, "lossy");
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_within_one_percent(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		const size_t count = 1 + random_next(&seed) % 500;
		struct histogram histogram = { 0 };
		uint64_t values[500];

		for (size_t i = 0; i < count; i++) {
			values[i] = random_next(&seed) >> (1 + random_next(&seed) % 63);
			assert_true(histogram__add(&histogram, values[i]));
		}
		qsort(values, count, sizeof(values[0]), by_value);
		for (unsigned int percent = 1; percent <= 100; percent += 7) {
			const uint64_t truth = values[(count * percent + 99) / 100 - 1];

			assert_in_range(histogram__percentile(&histogram, percent),
					truth - truth / 100, truth + truth / 100);
		}
		histogram__free(&histogram);
	}
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(self_time_leaves_out_callees),
		TEST(recursion_adds_its_time_once_even_under_an_open_call),
		TEST(straddling_calls_stay_out_of_the_statistics),
		TEST(a_call_seen_only_at_its_end_adds_no_time_twice),
		TEST(nested_pipelines_and_components_count_once_in_the_summary),
		TEST(a_small_callee_gives_its_time_back_to_the_request),
		TEST(the_cost_of_hits_goes_to_the_calls_around_them_once),
		TEST(the_uncertainty_allows_for_cheap_and_for_cold_hits),
		TEST(there_is_no_tax_under_cuda),
		TEST(a_missing_exit_is_marked_and_not_timed),
		TEST(a_generator_is_one_call_across_threads),
		TEST(limits_are_flagged_and_idle_threads_forgotten),
		TEST(percentiles_are_within_one_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
