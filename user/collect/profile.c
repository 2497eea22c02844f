#include "collect/profile.h"

#include <stdio.h>
#include <string.h>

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
		stats__note(stats, "sampled functions beyond the first %d have no row",
			    PROFILE_FUNCTIONS_MAX);
		return NULL;
	}
	memcpy(function->texts, key, size);
	function->name = function->texts;
	function->module = function->name + strlen(function->name) + 1;
	function->file = function->module + strlen(function->module) + 1;
	function->line = like->line;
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

	period__clip(&builder->period, (uintptr_t)function, &part, sizeof(part));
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
