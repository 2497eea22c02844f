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

static bool reset_function(void *value, void *context)
{
	struct profile_function *function = value;

	function->counts = (struct profile_counts){ 0 };
	return true;
}

void profile__reset(struct profile *profile)
{
	map__filter(&profile->functions, reset_function, NULL);
	profile->all = (struct profile_counts){ 0 };
}

void profile__free(struct profile *profile)
{
	map__clear(&profile->functions, free);
}
