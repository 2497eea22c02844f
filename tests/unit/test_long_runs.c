/* The profile and the functions that have series, while functions come and go for hours. */
#include "unit.h"

#include <stdio.h>

#include "collect/snapshot.h"
#include "report/hot_functions.h"
#include "collector_fixture.h"

#define SAMPLE_NS 5000000ULL

/* A function is known here by its line. */
static struct profile_function *function_at(uint32_t line)
{
	return profile__function(&collector.profile, &collector.stats,
				 &(struct profile_function){ "f", "app", "app.py", line });
}

/* Line 0 is that of the caller. */
static void sample(uint32_t line, uint64_t count)
{
	struct profile_function *const stack[] = { function_at(line), function_at(0) };

	profile__add(&collector.profile, stack, ARRAY_SIZE(stack), count, count * SAMPLE_NS);
	if (profile__is_crowded(&collector.profile))
		profile__evict(&collector.profile, &collector.stats);
}

static struct execprof_snapshot *look(struct period period, uint64_t seconds)
{
	const struct execprof_overview facts = { 1, "program", .engine = "sample" };
	struct execprof_snapshot *snapshot =
		collector__snapshot(&collector, &facts, period, seconds * NS_PER_S);

	assert_non_null(snapshot);
	return snapshot;
}

static uint64_t samples_at(const struct execprof_snapshot *snapshot, uint32_t line)
{
	array__for_each(function, &snapshot->functions) {
		if (function->line == line)
			return function->samples;
	}
	return 0;
}

static void brief_functions_make_room_for_new_ones(void **state)
{
	enum {
		LONG = 1,
		STEADY,
		PINNED,
		FIRST = 1000,
		MIDDLE = 21000,
		END = 41000
	};
	struct baseline baseline = { 0 };
	struct execprof_snapshot *snapshot;

	sample(LONG, 500);
	sample(PINNED, 1);
	function_at(PINNED)->is_pinned = true;
	for (uint32_t line = FIRST; line < END; line++) {
		if (line == MIDDLE)
			execprof_snapshot__free(look((struct period){ .to = &baseline }, 1));
		if (line % 1000 == 0)
			sample(STEADY, 1);
		sample(line, 50);
	}
	snapshot = look((struct period){ 0 }, 2);
	assert_int_equal(samples_at(snapshot, LONG), 500);
	assert_int_equal(samples_at(snapshot, STEADY), 40);
	assert_int_equal(samples_at(snapshot, PINNED), 1);
	assert_int_equal(samples_at(snapshot, 0), 541 + 50 * (END - FIRST));
	assert_int_equal(snapshot->notes.count, 1);
	execprof_snapshot__free(snapshot);

	/* A new function at the address of a forgotten one inherits nothing. */
	snapshot = look((struct period){ &baseline }, 2);
	for (uint32_t line = END - 2000; line < END; line++)
		assert_int_equal(samples_at(snapshot, line), 50);
	execprof_snapshot__free(snapshot);
	baseline__free(&baseline);
}

static void a_late_function_gets_the_series_of_one_that_has_stopped(void **state)
{
	struct hot_functions hot = { 0 };

	sample(1, 10000000);
	for (uint32_t model = 1; model <= 3 * HOT_FUNCTIONS_MAX; model++) {
		struct execprof_snapshot *snapshot;

		sample(1, 1);
		sample(model, 1000);
		snapshot = look((struct period){ 0 }, 10ULL * model);
		hot_functions__keep(&hot, snapshot);
		assert_true(samples_at(snapshot, 1) && samples_at(snapshot, model));
		assert_int_equal(snapshot->functions.count,
				 model < HOT_FUNCTIONS_MAX ? model : HOT_FUNCTIONS_MAX);
		execprof_snapshot__free(snapshot);
	}
	hot_functions__clear(&hot);
}

/* AddressSanitizer's, which these tests are built with. Not every compiler has its header. */
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */

static void a_map_stays_its_size_while_entries_come_and_go(void **state)
{
	const uint64_t held = 1000;
	const size_t empty = __sanitizer_get_current_allocated_bytes();
	struct map map = { NULL };
	size_t full;

	for (uint64_t id = 0; id < held; id++)
		assert_true(map__insert(&map, id));
	full = __sanitizer_get_current_allocated_bytes() - empty;
	for (uint64_t id = held; id < 500 * held; id++) {
		assert_non_null(map__take_id(&map, id - held));
		assert_true(map__insert(&map, id));
	}
	/* The buckets may yet double once. */
	assert_in_range(__sanitizer_get_current_allocated_bytes() - empty, 1, full * 5 / 4);
	map__clear(&map, NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(brief_functions_make_room_for_new_ones),
		TEST(a_late_function_gets_the_series_of_one_that_has_stopped),
		TEST(a_map_stays_its_size_while_entries_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
