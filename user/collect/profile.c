#include "collect/profile.h"

#include <stdio.h>
#include <string.h>

/* Evicting leaves room for the functions of a few deep stacks that are all new. */
#define CROWDED (PROFILE_FUNCTIONS_MAX * 3 / 4)
#define KEPT (PROFILE_FUNCTIONS_MAX / 4) /* of the latest functions, and as many of the longest */
#define NEW_MIN 1024			 /* between evictions, which may find all pinned */
/* An evicted function's address is used again, so a period knows it by serial, with this bit. */
#define PERIOD_ID_BIT (1ULL << 62)

struct profile_function *profile__function(struct profile *profile, struct stats *stats,
					   const struct profile_function *like)
{
	char key[3 * STATS_NAME_MAX + 16];
	const int most = STATS_NAME_MAX - 1;
	const size_t size = snprintf(key, sizeof(key), "%.*s%c%.*s%c%.*s%c%u", most, like->name, 0,
				     most, like->module, 0, most, like->file, 0, like->line);
	struct profile_function *function = map__get(&profile->functions, key, size);

	if (function)
		return function;
	if (map__count(&profile->functions) < PROFILE_FUNCTIONS_MAX)
		function = map__add(&profile->functions, key, size, sizeof(*function) + size);
	if (!function) {
		stats__note(stats, "sampled functions beyond %d at a time have no row",
			    PROFILE_FUNCTIONS_MAX);
		return NULL;
	}
	memcpy(function->texts, key, size);
	function->name = function->texts;
	function->module = function->name + strlen(function->name) + 1;
	function->file = function->module + strlen(function->module) + 1;
	function->line = like->line;
	function->serial = ++profile->serial;
	return function;
}

void profile__add(struct profile *profile, struct profile_function *const *stack, size_t depth,
		  uint64_t samples, uint64_t ns)
{
	if (!depth)
		return;
	profile->stacks++;
	profile->all.samples += samples;
	profile->all.total_ns += ns;
	profile->all.self_ns += ns;
	stack_tree__add(&profile->tree, stack, depth, ns);
	if (stack[0])
		stack[0]->counts.self_ns += ns;
	for (size_t i = 0; i < depth; i++) {
		if (!stack[i] || stack[i]->stack == profile->stacks)
			continue;
		stack[i]->stack = profile->stacks;
		stack[i]->counts.samples += samples;
		stack[i]->counts.total_ns += ns;
	}
}

void profile__add_between(struct profile *profile, struct profile_function *const *stack,
			  size_t depth, uint64_t ns)
{
	profile->stacks++;
	for (size_t i = 0; ns && i < depth; i++) {
		if (!stack[i] || stack[i]->stack == profile->stacks)
			continue;
		stack[i]->stack = profile->stacks;
		stack[i]->counts.between_ns += ns;
	}
}

bool profile__is_crowded(const struct profile *profile)
{
	return map__count(&profile->functions) >= CROWDED &&
	       profile->serial - profile->evicted_serial >= NEW_MIN;
}

static int latest_first(const void *first, const void *second)
{
	const struct profile_function *const *a = first, *const *b = second;

	return COMPARE((*b)->stack, (*a)->stack);
}

/* Self time counts twice, so that a function outlasts those that merely call it. */
static int longest_first(const void *first, const void *second)
{
	const struct profile_function *const *a = first, *const *b = second;

	return COMPARE((*b)->counts.total_ns + (*b)->counts.self_ns,
		       (*a)->counts.total_ns + (*a)->counts.self_ns);
}

static void hold_first(struct profile *profile, int (*order)(const void *, const void *))
{
	ARRAY(struct profile_function *) all = { 0 };

	map__for_each(struct profile_function, function, &profile->functions) {
		struct profile_function **slot = array__add(&all);

		if (slot)
			*slot = function;
		else
			function->is_held = true;
	}
	array__sort(&all, order);
	for (size_t i = 0; i < all.count && i < KEPT; i++)
		all.items[i]->is_held = true;
	array__free(&all);
}

static bool is_kept(const struct profile_function *function)
{
	return function->is_pinned || function->is_held;
}

static bool keep_or_free(void *value, void *stats)
{
	struct profile_function *function = value;

	if (is_kept(function)) {
		function->is_held = false;
		return true;
	}
	if (function->counts.samples)
		stats__note(
			stats,
			"there were over %d sampled functions, so brief ones that had not run lately were forgotten; any that ran again counted from zero",
			CROWDED);
	free(function);
	return false;
}

void profile__evict(struct profile *profile, struct stats *stats)
{
	hold_first(profile, latest_first);
	hold_first(profile, longest_first);
	stack_tree__prune(&profile->tree, is_kept);
	map__filter(&profile->functions, keep_or_free, stats);
	profile->evicted_serial = profile->serial;
}

void profile__reset(struct profile *profile)
{
	map__for_each(struct profile_function, function, &profile->functions)
		function->counts = (struct profile_counts){ 0 };
	profile->all = (struct profile_counts){ 0 };
	stack_tree__clear(&profile->tree);
}

static void copy_function(const struct profile_function *function, struct builder *builder)
{
	struct execprof_snapshot *snapshot = builder->snapshot;
	struct profile_counts part = function->counts;
	struct execprof_function *copy;

	period__clip(&builder->period, function->serial | PERIOD_ID_BIT, &part, sizeof(part));
	copy = part.samples ? snapshot__add(snapshot, &snapshot->functions) : NULL;
	if (copy)
		*copy = (struct execprof_function){
			.name = snapshot__keep(snapshot, function->name),
			.module = snapshot__keep(snapshot,
						 *function->module ? function->module : NULL),
			.file = snapshot__keep(snapshot, *function->file ? function->file : NULL),
			.line = function->line,
			.samples = part.samples,
			.total_ns = part.total_ns,
			.self_ns = part.self_ns,
			.between_ns = part.between_ns,
		};
}

void profile__copy(const struct profile *profile, struct builder *builder)
{
	struct profile_counts part = profile->all;

	period__clip(&builder->period, (uintptr_t)&profile->all, &part, sizeof(part));
	builder->snapshot->overview.samples = part.samples;
	builder->snapshot->overview.sampled_ns = part.total_ns;
	map__for_each(const struct profile_function, function, &profile->functions)
		copy_function(function, builder);
	stack_tree__copy(&profile->tree, builder);
}

void profile__free(struct profile *profile)
{
	stack_tree__clear(&profile->tree);
	map__clear(&profile->functions, free);
}
