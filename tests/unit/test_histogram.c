/* The sparse histogram, against a plain array of counts. */
#include "unit.h"

#include "base/array.h"
#include "base/histogram.h"
#include "collect/period.h"

#define VALUES 40
#define STEPS 4000

/* Each has a bucket of its own, four to an octave, from 0 to nearly the largest time. */
static uint64_t value_at(int index)
{
	return index ? (uint64_t)(4 + index % 4) << (index / 4 * 6) : 0;
}

static void assert_holds(const struct histogram *histogram, const uint64_t counts[VALUES])
{
	struct bucket bucket = { 0 };
	uint64_t all = 0;

	for (int i = 0; i < VALUES; i++) {
		if (!counts[i])
			continue;
		assert_true(histogram__next(histogram, &bucket));
		assert_in_range(value_at(i), bucket.low, bucket.high);
		assert_int_equal(bucket.count, counts[i]);
		all += counts[i];
	}
	assert_false(histogram__next(histogram, &bucket));
	assert_int_equal(histogram->count, all);
}

static void fill_at_random(struct histogram *histogram, uint64_t counts[VALUES], uint64_t *seed)
{
	const int index = (int)(random_next(seed) % VALUES);
	const uint64_t count = random_next(seed) >> (14 + random_next(seed) % 50);

	assert_true(histogram__fill(histogram, value_at(index), count));
	counts[index] += count;
}

static void counts_of_any_size_go_in_and_out(void **state)
{
	uint64_t counts[VALUES] = { 0 }, seed = 1;
	struct histogram histogram = { 0 };

	for (int step = 0; step < STEPS; step++) {
		const int index = (int)(random_next(&seed) % VALUES);
		const uint64_t count = counts[index] - (counts[index] >> random_next(&seed) % 64);
		struct histogram part = { 0 };

		assert_true(histogram__fill(&part, value_at(index), count));
		histogram__subtract(&histogram, &part);
		counts[index] -= count;
		histogram__free(&part);
		fill_at_random(&histogram, counts, &seed);
		assert_holds(&histogram, counts);
	}
	histogram__free(&histogram);
}

static void a_period_has_what_came_after_its_baseline(void **state)
{
	uint64_t before[VALUES] = { 0 }, after[VALUES] = { 0 }, seed = 2;
	struct histogram histogram = { 0 };
	struct baseline baseline = { 0 };

	for (int step = 0; step < VALUES; step++)
		fill_at_random(&histogram, before, &seed);
	period__clip_histogram(&(struct period){ NULL, &baseline }, 7, &histogram);
	period__finish(&(struct period){ NULL, &baseline });
	assert_holds(&histogram, before);
	for (int step = 0; step < VALUES; step++)
		fill_at_random(&histogram, after, &seed);
	period__clip_histogram(&(struct period){ &baseline }, 7, &histogram);
	assert_holds(&histogram, after);
	histogram__free(&histogram);
	baseline__free(&baseline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_of_any_size_go_in_and_out),
		cmocka_unit_test(a_period_has_what_came_after_its_baseline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
