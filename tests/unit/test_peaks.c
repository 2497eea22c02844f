/* The peak of each period, against a plain search of all values. */
#include "runtimes/halide/peaks.h"

#include "unit.h"

#define VALUES 300

struct series {
	uint64_t values[VALUES];
	struct baseline starts[VALUES];
	struct peaks peaks;
};

static void add(struct series *series, int index, uint64_t value, uint64_t bound)
{
	struct period period = { .to = &series->starts[index] };

	peaks__in(&series->peaks, &period, &(uint64_t){ 0 });
	period__finish(&period);
	series->values[index] = value;
	peaks__add(&series->peaks, bound ?: value, !bound);
}

/* Each period's peak is right or unknown. Returns how many are known, and frees the series. */
static int count_known(struct series *series)
{
	uint64_t truth = 0, peak;
	int known = 0;

	for (int i = VALUES; i--;) {
		truth = series->values[i] > truth ? series->values[i] : truth;
		if (peaks__in(&series->peaks, &(struct period){ &series->starts[i] }, &peak)) {
			assert_int_equal(peak, truth);
			known++;
		}
		baseline__free(&series->starts[i]);
	}
	peaks__free(&series->peaks);
	return known;
}

static void test_exact_values_give_every_peak_and_bounds_no_wrong_one(void **state)
{
	for (unsigned int trial = 0; trial < 50; trial++) {
		struct series series = { 0 };
		const bool has_bounds = trial % 2;
		uint64_t seed = trial;

		for (int i = 0; i < VALUES; i++) {
			const uint64_t value = random_next(&seed) % 40;
			const bool is_bound = has_bounds && random_next(&seed) % 8 == 0;

			add(&series, i, value, is_bound ? value + random_next(&seed) % 3 : 0);
		}
		assert_true(count_known(&series) == VALUES || has_bounds);
	}
}

static void test_a_long_fall_keeps_the_whole_run_and_the_latest_periods(void **state)
{
	struct series series = { 0 };
	uint64_t peak;

	for (int i = 0; i < VALUES; i++)
		add(&series, i, VALUES - i, 0);
	assert_true(peaks__in(&series.peaks, &(struct period){ 0 }, &peak));
	assert_int_equal(peak, VALUES);
	assert_int_equal(count_known(&series), PEAKS_MAX - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_exact_values_give_every_peak_and_bounds_no_wrong_one),
		cmocka_unit_test(test_a_long_fall_keeps_the_whole_run_and_the_latest_periods),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
