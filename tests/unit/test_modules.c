/* How a snapshot shows modules, sampled functions and estimated time, given a collector's counts.
 */
#include "unit.h"

#include "collect/snapshot.h"
#include "report/report.h"
#include "report/hot_functions.h"
#include "report/series.h"

#define MS 1000000ULL
#define START_NS (1000 * MS)
#define BLOCKS 300
#define SLOW_BLOCK 217

static int set_up(void **state)
{
	struct collector *collector = *state = calloc(1, sizeof(*collector));

	collector__begin(collector, START_NS);
	return 0;
}

static int tear_down(void **state)
{
	collector__free(*state);
	free(*state);
	return 0;
}

static struct row *row_of(struct collector *collector, enum label_kind kind, const char *name)
{
	return label__row(stats__label(&collector->stats, kind, name), NULL);
}

static void call_module(struct collector *collector, const char *path, uint64_t ns,
			uint64_t children_ns)
{
	struct row *row = row_of(collector, LABEL_MODULE, path);

	assert_true(row__add_duration(row, ns));
	row->counts.calls++;
	row->counts.total_ns += ns;
	row->counts.children_ns += children_ns;
}

/* One request of 920 ms. Each block takes 3 ms, and the slow one 12 more in its conv. */
static void call_net(struct collector *collector, uint64_t begin_ns)
{
	struct thread *thread = collector__thread(collector, 1);
	struct label *net = stats__label(&collector->stats, LABEL_MODULE, "Net");
	struct row *root =
		collector__enter(collector, thread, &(struct span){ net, NULL, 1, begin_ns });
	char path[64];

	for (int block = 0; block < BLOCKS; block++) {
		const uint64_t conv_ns = block == SLOW_BLOCK ? 14 * MS : 2 * MS;

		snprintf(path, sizeof(path), "Net.blocks.%d.conv", block);
		call_module(collector, path, conv_ns, 0);
		snprintf(path, sizeof(path), "Net.blocks.%d", block);
		call_module(collector, path, conv_ns + MS, conv_ns);
		root->counts.children_ns += conv_ns + MS;
	}
	collector__exit(collector, thread, 1, begin_ns + 920 * MS);
}

/* `name` is called by main. */
static void sample(struct collector *collector, const char *name, uint64_t samples)
{
	struct profile_function *const stack[] = {
		profile__function(&collector->profile, &collector->stats,
				  &(struct profile_function){ name, "app", "/srv/app.py", 7 }),
		profile__function(&collector->profile, &collector->stats,
				  &(struct profile_function){ "main", "", "", 0 }),
	};

	profile__add(&collector->profile, stack, ARRAY_SIZE(stack), samples, samples * 10 * MS);
}

static struct execprof_snapshot *look(struct collector *collector, struct period period)
{
	const struct execprof_overview facts = { 1, "program", .engine = "sample" };
	struct execprof_snapshot *snapshot =
		collector__snapshot(collector, &facts, period, START_NS + 10000 * MS);

	assert_non_null(snapshot);
	return snapshot;
}

static const struct execprof_row *module(const struct execprof_snapshot *snapshot, const char *path)
{
	const struct execprof_row *row =
		execprof_snapshot__find(snapshot, EXECPROF_MODULES, path, NULL);

	assert_non_null(row);
	return row;
}

static char *text_of(const struct execprof_snapshot *snapshot)
{
	return execprof_snapshot__format(snapshot, EXECPROF_TEXT, EXECPROF_MS);
}

static void a_modules_self_time_leaves_out_its_children(void **state)
{
	struct execprof_snapshot *snapshot, *groups;

	call_net(*state, START_NS);
	snapshot = look(*state, (struct period){ 0 });
	assert_int_equal(module(snapshot, "Net")->self_ns, 8 * MS);
	assert_int_equal(module(snapshot, "Net.blocks.217")->self_ns, MS);
	assert_int_equal(module(snapshot, "Net.blocks.217.conv")->self_ns, 14 * MS);
	assert_int_equal(snapshot->tree.count, 1);
	assert_int_equal(snapshot->requests, 1);
	groups = snapshot__group_siblings(snapshot);
	assert_int_equal(groups->tables[EXECPROF_MODULES].count, 3);
	assert_int_equal(module(groups, "Net.blocks.*.conv")->calls, BLOCKS);
	assert_int_equal(module(groups, "Net.blocks.*.conv")->total_ns, (2 * BLOCKS + 12) * MS);
	assert_int_equal(module(groups, "Net.blocks.*.conv")->max_ns, 14 * MS);
	assert_in_range(module(groups, "Net.blocks.*.conv")->p50_ns, 1980000, 2020000);
	execprof_snapshot__free(groups);
	execprof_snapshot__free(snapshot);
}

static void the_text_names_the_slow_layer_and_folds_the_rest(void **state)
{
	struct execprof_snapshot *snapshot;
	char *text;

	call_net(*state, START_NS);
	snapshot = look(*state, (struct period){ 0 });
	text = text_of(snapshot);
	assert_non_null(strstr(text, "\n      Net.blocks.217.conv "));
	assert_non_null(strstr(text, "\n   (299 more) "));
	assert_non_null(strstr(text, "\nand 598 more modules"));
	free(text);
	execprof_snapshot__free(snapshot);
}

static void an_open_module_call_is_counted_once(void **state)
{
	struct collector *collector = *state;
	struct thread *thread = collector__thread(collector, 1);
	struct label *net = stats__label(&collector->stats, LABEL_MODULE, "Net");
	struct row *root =
		collector__enter(collector, thread, &(struct span){ net, NULL, 1, START_NS });
	struct execprof_snapshot *snapshot;

	*array__add(&thread->modules) =
		(struct module_call){ root, .begin_ns = START_NS, .has_span = true };
	*array__add(&thread->modules) =
		(struct module_call){ row_of(collector, LABEL_MODULE, "Net.head"),
				      .begin_ns = START_NS + 4000 * MS };
	snapshot = look(collector, (struct period){ 0 });
	assert_int_equal(module(snapshot, "Net")->open_calls, 1);
	assert_int_equal(module(snapshot, "Net")->open_ns, 10000 * MS);
	assert_int_equal(module(snapshot, "Net.head")->open_calls, 1);
	assert_int_equal(module(snapshot, "Net.head")->open_ns, 6000 * MS);
	execprof_snapshot__free(snapshot);
}

static void a_period_has_its_own_modules_and_functions(void **state)
{
	struct execprof_snapshot *snapshot;
	const struct execprof_function *hottest;
	struct baseline baseline = { 0 };

	call_net(*state, START_NS);
	sample(*state, "load", 900);
	sample(*state, "work", 50);
	execprof_snapshot__free(look(*state, (struct period){ NULL, &baseline }));
	call_net(*state, START_NS + 1000 * MS);
	call_net(*state, START_NS + 2000 * MS);
	sample(*state, "work", 100);
	snapshot = look(*state, (struct period){ &baseline });
	assert_int_equal(module(snapshot, "Net.blocks.5")->calls, 2);
	assert_int_equal(module(snapshot, "Net.blocks.5")->self_ns, 2 * MS);
	assert_int_equal(snapshot->overview.samples, 100);
	assert_int_equal(snapshot->overview.sampled_ns, 1000 * MS);
	hottest = execprof_snapshot__function(snapshot, 0);
	assert_string_equal(hottest->name, "work");
	assert_int_equal(hottest->self_ns, 1000 * MS);
	assert_int_equal(hottest->error_ns, 196 * MS);
	assert_null(execprof_snapshot__function(snapshot, 1)->file);
	assert_null(execprof_snapshot__function(snapshot, 2));
	execprof_snapshot__free(snapshot);
	baseline__free(&baseline);
}

static void functions_alone_are_a_whole_report(void **state)
{
	struct execprof_snapshot *snapshot;
	char *text;

	sample(*state, "work", 100);
	snapshot = look(*state, (struct period){ 0 });
	assert_true(snapshot->overview.samples);
	text = text_of(snapshot);
	assert_non_null(strstr(text, " +-196.000 "));
	assert_non_null(strstr(text, " /srv/app.py:7\n"));
	assert_non_null(
		strstr(text, "\nSummary: sampled 1000.000 ms in busy threads, 100 samples\n"));
	assert_null(strstr(text, "n/a"));
	assert_null(strstr(text, "calls"));
	free(text);
	execprof_snapshot__free(snapshot);
}

static void estimated_time_is_in_the_total_and_not_in_the_average(void **state)
{
	struct collector *collector = *state;
	struct thread *thread = collector__thread(collector, 1);
	struct label *label = stats__label(&collector->stats, LABEL_METHOD, "step");
	struct row *step =
		collector__enter(collector, thread, &(struct span){ label, NULL, 1, START_NS });
	struct execprof_snapshot *snapshot;
	char *text;

	collector__exit(collector, thread, 1, START_NS + 7 * MS);
	step->counts.sampled_ns = 30 * MS;
	row_of(collector, LABEL_METHOD, "missed")->counts.sampled_ns = 5 * MS;
	label__mark(label, COVERAGE_SAMPLED);
	snapshot = look(collector, (struct period){ 0 });
	assert_string_equal(snapshot->overview.coverage, "sampled");
	text = text_of(snapshot);
	assert_non_null(strstr(text, "\nstep        1  37.000  7.000  ~"));
	assert_non_null(strstr(text, "\nmissed      0   5.000      -  "));
	assert_non_null(strstr(text, " in traced calls [sampled]\n"));
	free(text);
	execprof_snapshot__free(snapshot);
}

static void a_share_leaves_out_the_time_between_yields(void **state)
{
	struct collector *collector = *state;
	struct thread *thread = collector__thread(collector, 1);
	struct label *label = stats__label(&collector->stats, LABEL_METHOD, "stream");
	struct row *row =
		collector__enter(collector, thread, &(struct span){ label, NULL, 1, START_NS });
	struct execprof_snapshot *snapshot;
	char *text;

	collector__exit(collector, thread, 1, START_NS + 100 * MS);
	row->counts.suspended_ns = 75 * MS;
	snapshot = look(collector, (struct period){ 0 });
	text = text_of(snapshot);
	assert_non_null(strstr(text, " 25.0% "));
	assert_non_null(strstr(text, " suspended "));
	free(text);
	execprof_snapshot__free(snapshot);
}

static void the_worse_mark_is_the_collectors(void **state)
{
	for (enum coverage a = COVERAGE_EXACT; a <= COVERAGE_LOSSY; a++) {
		for (enum coverage b = COVERAGE_EXACT; b <= COVERAGE_LOSSY; b++)
			assert_string_equal(coverage__worse(coverage__word(a), coverage__word(b)),
					    coverage__word(a > b ? a : b));
	}
}

static void the_metrics_have_few_series_and_keep_them(void **state)
{
	struct execprof_snapshot *snapshot;
	struct hot_functions chosen = { 0 };
	struct series series;
	char name[32];

	call_net(*state, START_NS);
	call_module(*state, "Net.blocks.5.conv.too_deep", MS, 0);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 45; i++) {
			snprintf(name, sizeof(name), "f%d_%d", round, i);
			sample(*state, name, 30ULL << 10 * round);
		}
		snapshot = look(*state, (struct period){ 0 });
		hot_functions__keep(&chosen, snapshot);
		assert_int_equal(snapshot->functions.count, round < 2 ? 45 * (round + 1) : 100);
		assert_string_equal(snapshot->functions.items[snapshot->functions.count - 1].name,
				    "f0_9");
		assert_true(series__choose(&series, snapshot));
		assert_int_equal(series.modules.count, 3);
		assert_string_equal(series.modules.items[2]->row.name, "Net.blocks.*.conv");
		assert_int_equal(series.stages->tables[EXECPROF_MODULES].count, 1);
		series__free(&series);
		execprof_snapshot__free(snapshot);
	}
	hot_functions__clear(&chosen);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_modules_self_time_leaves_out_its_children),
		TEST(the_text_names_the_slow_layer_and_folds_the_rest),
		TEST(an_open_module_call_is_counted_once),
		TEST(a_period_has_its_own_modules_and_functions),
		TEST(functions_alone_are_a_whole_report),
		TEST(estimated_time_is_in_the_total_and_not_in_the_average),
		TEST(a_share_leaves_out_the_time_between_yields),
		TEST(the_worse_mark_is_the_collectors),
		TEST(the_metrics_have_few_series_and_keep_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
