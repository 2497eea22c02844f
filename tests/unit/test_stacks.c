/* The tree of sampled stacks, on made-up samples. */
#include "unit.h"

#include <stdio.h>

#include "collect/snapshot.h"
#include "collector_fixture.h"

#define SAMPLE_NS 5000000ULL
#define DEPTH 12
#define FUNCTIONS 50

static struct profile_function *function(const char *name)
{
	return profile__function(&collector.profile, &collector.stats,
				 &(struct profile_function){ name, "app", "app.py", 1 });
}

/* Samples `inner` under `outer` under main. */
static void sample(const char *outer, const char *inner, uint64_t count)
{
	struct profile_function *const stack[] = { function(inner), function(outer),
						   function("main") };

	profile__add(&collector.profile, stack, ARRAY_SIZE(stack), count, count * SAMPLE_NS);
}

/* Samples a path that is all but certain to be new, as during imports. */
static void sample_at_random(uint64_t *seed)
{
	struct profile_function *stack[DEPTH] = { [DEPTH - 1] = function("main") };
	char name[16];

	for (int i = 0; i < DEPTH - 1; i++) {
		snprintf(name, sizeof(name), "f%d", (int)(random_next(seed) % FUNCTIONS));
		stack[i] = function(name);
	}
	profile__add(&collector.profile, stack, DEPTH, 1, SAMPLE_NS);
}

static struct execprof_snapshot *look(struct period period)
{
	const struct execprof_overview facts = { 1, "program", .engine = "sample" };
	struct execprof_snapshot *snapshot = collector__snapshot(&collector, &facts, period, 2);

	assert_non_null(snapshot);
	return snapshot;
}

/* The number of samples whose innermost functions were these. */
static uint64_t samples_of(const struct execprof_snapshot *snapshot, const char *outer,
			   const char *inner)
{
	array__for_each(frame, &snapshot->stacks) {
		if (frame->nested && !strcmp(frame->name, inner) &&
		    !strcmp(snapshot->stacks.items[frame->parent].name, outer))
			return frame->self_ns / SAMPLE_NS;
	}
	return 0;
}

static void callers_stay_apart_in_periods_and_merges(void **state)
{
	struct execprof_snapshot *first, *second, *sum;
	struct baseline baseline = { 0 };

	sample("load", "parse", 3);
	sample("serve", "parse", 5);
	first = look((struct period){ .to = &baseline });
	sample("serve", "parse", 2);
	sample("serve", "reply", 4);
	second = look((struct period){ .from = &baseline });
	assert_int_equal(samples_of(second, "serve", "parse"), 2);
	assert_int_equal(second->stacks.count, 4);

	sum = snapshot__merge((const struct execprof_snapshot *[]){ second, first }, NULL, 2);
	assert_int_equal(samples_of(sum, "load", "parse"), 3);
	assert_int_equal(samples_of(sum, "serve", "parse"), 7);
	assert_int_equal(samples_of(sum, "serve", "reply"), 4);
	assert_int_equal(sum->stacks.count, 6);
	assert_int_equal(sum->stacks.items[0].total_ns, 14 * SAMPLE_NS);
	execprof_snapshot__free(first);
	execprof_snapshot__free(second);
	execprof_snapshot__free(sum);
	baseline__free(&baseline);
}

static void a_flood_of_rare_paths_leaves_room_for_the_hot_ones(void **state)
{
	struct execprof_snapshot *snapshot;
	uint64_t seed = 1;

	sample("load", "parse", 100);
	for (int i = 0; i < 3000; i++)
		sample_at_random(&seed);
	for (int i = 0; i < 3000; i++) {
		sample("serve", "reply", 1);
		sample_at_random(&seed);
	}
	assert_in_range(map__count(&collector.profile.tree.nodes), 1, 8192);
	snapshot = look((struct period){ 0 });
	assert_int_equal(samples_of(snapshot, "load", "parse"), 100);
	assert_in_range(samples_of(snapshot, "serve", "reply"), 2999, 3000);
	assert_int_equal(snapshot->stacks.items[0].total_ns, snapshot->overview.sampled_ns);
	assert_int_equal(snapshot->stacks.items[0].self_ns, 0);
	execprof_snapshot__free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(callers_stay_apart_in_periods_and_merges, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_flood_of_rare_paths_leaves_room_for_the_hot_ones,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
