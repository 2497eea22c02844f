#include "report/hot_functions.h"

#include <stdio.h>

#include "base/numbers.h"

#define SHARE_MIN 0.01
#define SAMPLES_MIN 20 /* of self time, so that its share is no accident */
#define WINDOW_SAMPLES 4000
#define KEY_MAX (3 * SNAPSHOT_TEXT_MAX + 16)

struct known_function {
	uint64_t round; /* of the latest snapshot that had it */
	uint64_t self_before_ns;
	uint64_t total_ns;
	uint64_t ran_ns; /* how far into the run its total last changed */
	bool is_chosen;
};

static size_t key_of(const struct execprof_function *function, char key[KEY_MAX])
{
	snprintf(key, KEY_MAX, "%s\n%s\n%s\n%u", function->name, function->module ?: "",
		 function->file ?: "", function->line);
	return strlen(key);
}

static struct known_function *find(const struct hot_functions *hot,
				   const struct execprof_function *function)
{
	char key[KEY_MAX];

	return map__get(&hot->known, key, key_of(function, key));
}

static void update(struct hot_functions *hot, const struct execprof_function *function,
		   uint64_t now_ns)
{
	struct known_function *known = find(hot, function);
	char key[KEY_MAX];

	if (!known && function->self_ns)
		known = map__add(&hot->known, key, key_of(function, key), sizeof(*known));
	if (!known)
		return;
	if (function->total_ns != known->total_ns)
		known->ran_ns = now_ns;
	if (function->self_ns < known->self_before_ns) /* the profile had forgotten it */
		known->self_before_ns = 0;
	known->total_ns = function->total_ns;
	known->round = hot->round;
}

/* A chosen function stays, since after a reset it has no row until it next runs. */
static bool keep_or_free(void *value, void *context)
{
	const struct known_function *known = value;
	const struct hot_functions *hot = context;

	if (known->is_chosen || known->round == hot->round)
		return true;
	free(value);
	return false;
}

static bool is_hot(const struct hot_functions *hot, uint64_t self_ns,
		   const struct execprof_overview *all)
{
	const double share = ratio(self_ns, since(hot->ns_before, all->sampled_ns));

	return share >= SHARE_MIN &&
	       share * (double)since(hot->samples_before, all->samples) >= SAMPLES_MIN;
}

/* Whether there is a free place, if need be that of the function that has been idle longest. */
static bool make_room(struct hot_functions *hot, uint64_t now_ns)
{
	struct known_function *idlest = NULL;

	if (hot->chosen < HOT_FUNCTIONS_MAX)
		return true;
	map__for_each(struct known_function, known, &hot->known) {
		if (known->is_chosen && (!idlest || known->ran_ns < idlest->ran_ns))
			idlest = known;
	}
	if (!idlest || since(idlest->ran_ns, now_ns) < HOT_FUNCTION_IDLE_NS)
		return false;
	idlest->is_chosen = false;
	hot->chosen--;
	return true;
}

static void choose(struct hot_functions *hot, const struct execprof_snapshot *snapshot)
{
	const struct execprof_overview *all = &snapshot->overview;
	const bool ends_window = since(hot->samples_before, all->samples) >= WINDOW_SAMPLES;

	array__for_each(function, &snapshot->functions) {
		struct known_function *known = find(hot, function);

		if (!known)
			continue;
		if (!known->is_chosen &&
		    is_hot(hot, since(known->self_before_ns, function->self_ns), all) &&
		    make_room(hot, all->duration_ns)) {
			known->is_chosen = true;
			hot->chosen++;
		}
		if (ends_window)
			known->self_before_ns = function->self_ns;
	}
	if (ends_window) {
		hot->samples_before = all->samples;
		hot->ns_before = all->sampled_ns;
	}
}

/* The counters and the run's clock have restarted. The chosen functions stay chosen. */
static void restart(struct hot_functions *hot)
{
	hot->samples_before = hot->ns_before = 0;
	map__for_each(struct known_function, known, &hot->known)
		*known = (struct known_function){ .is_chosen = known->is_chosen };
}

void hot_functions__keep(struct hot_functions *hot, struct execprof_snapshot *snapshot)
{
	size_t kept = 0;

	if (snapshot->resets != hot->resets)
		restart(hot);
	hot->resets = snapshot->resets;
	hot->round++;
	array__for_each(function, &snapshot->functions)
		update(hot, function, snapshot->overview.duration_ns);
	map__filter(&hot->known, keep_or_free, hot);
	choose(hot, snapshot);
	array__for_each(function, &snapshot->functions) {
		const struct known_function *known = find(hot, function);

		if (known && known->is_chosen)
			snapshot->functions.items[kept++] = *function;
	}
	snapshot->functions.count = kept;
}

void hot_functions__clear(struct hot_functions *hot)
{
	map__clear(&hot->known, free);
	*hot = (struct hot_functions){ 0 };
}
