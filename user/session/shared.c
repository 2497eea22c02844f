#include "session/shared.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

struct shared_context *shared__new(const struct group_plan *plan, struct execprof_error *error)
{
	struct shared_context *shared = calloc(1, sizeof(*shared));

	if (!shared) {
		error__no_memory(error);
		return NULL;
	}
	shared->plan = *plan;
	shared->several = plan->follow || plan->count > 1;
	pthread_mutex_init(&shared->lock, NULL);
	pthread_mutex_init(&shared->cache.lock, NULL);
	tracer_pool__init(&shared->pool, shared->several, plan->dump_limit);
	shared->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (shared->wakeup_fd < 0)
		error__no_descriptor(error);
	else if (!presets__load(&shared->presets, &plan->options, error))
		return shared;
	shared__free(shared);
	return NULL;
}

int shared__admit(struct shared_context *shared, struct execprof *session,
		  struct execprof_error *error)
{
	bool room;

	pthread_mutex_lock(&shared->lock);
	room = shared->admitted < SHARED_IN_ALL_MAX &&
	       shared->admitted - shared->retired < SHARED_AT_ONCE_MAX;
	if (room)
		shared->roster[shared->admitted++] = session;
	pthread_mutex_unlock(&shared->lock);
	if (room)
		return 0;
	return error__set(
		error,
		"no more than %d processes are traced at a time, and %d in one run; name fewer with -p A,B",
		SHARED_AT_ONCE_MAX, SHARED_IN_ALL_MAX);
}

void shared__retire(struct shared_context *shared, bool admitted)
{
	pthread_mutex_lock(&shared->lock);
	shared->retired += admitted;
	pthread_mutex_unlock(&shared->lock);
	eventfd_write(shared->wakeup_fd, 1);
}

struct sessions shared__roster(struct shared_context *shared)
{
	struct sessions roster = { shared->roster };

	pthread_mutex_lock(&shared->lock);
	roster.count = shared->admitted;
	pthread_mutex_unlock(&shared->lock);
	return roster;
}

void shared__note(struct shared_context *shared, enum coverage coverage, const char *note)
{
	pthread_mutex_lock(&shared->lock);
	stats__note(&shared->stats, "%s", note);
	if (coverage != COVERAGE_EXACT) {
		shared->coverage = MAX(shared->coverage, coverage);
		shared->marked_ns = clock__now();
	}
	pthread_mutex_unlock(&shared->lock);
}

void shared__note_blind_time(struct shared_context *shared, uint64_t ns)
{
	pthread_mutex_lock(&shared->lock);
	shared->blind_ns = MAX(shared->blind_ns, ns);
	pthread_mutex_unlock(&shared->lock);
}

static bool has_late_rows(const struct execprof_snapshot *sum)
{
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &sum->tables[table]) {
			if (!strcmp(entry->row.coverage, coverage__word(COVERAGE_LATE)))
				return true;
		}
	}
	return false;
}

void shared__add_notes(struct shared_context *shared, struct execprof_snapshot *sum,
		       uint64_t since_ns)
{
	char note[SNAPSHOT_TEXT_MAX];
	enum coverage coverage;

	pthread_mutex_lock(&shared->lock);
	coverage = shared->marked_ns >= since_ns ? shared->coverage : COVERAGE_EXACT;
	if (coverage != COVERAGE_EXACT) {
		snapshot__mark(sum, coverage__word(coverage));
		coverage__explain(coverage, note, sizeof(note));
		snapshot__add_note(sum, note);
	}
	if (shared->blind_ns && has_late_rows(sum)) {
		snprintf(note, sizeof(note),
			 "processes that started while tracing ran unseen for up to %llu ms",
			 shared->blind_ns / NS_PER_MS + 1);
		snapshot__add_note(sum, note);
	}
	array__for_each(text, &shared->stats.notes)
		snapshot__add_note(sum, *text);
	pthread_mutex_unlock(&shared->lock);
}

void shared__free(struct shared_context *shared)
{
	if (!shared)
		return;
	proc_events__close(shared->proc_events);
	tracer_pool__free(&shared->pool);
	presets__free(&shared->presets);
	file_cache__free(&shared->cache);
	binary__put(shared->driver);
	stats__free(&shared->stats);
	if (shared->wakeup_fd >= 0)
		close(shared->wakeup_fd);
	free(shared);
}
