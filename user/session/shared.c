#include "session/shared.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

int shared__init(struct shared_context *shared, struct execprof_error *error)
{
	pthread_mutex_init(&shared->lock, NULL);
	pthread_mutex_init(&shared->cache.lock, NULL);
	tracer_pool__init(&shared->pool);
	shared->pool.size = shared->dump_limit ? TRACER_WITH_DUMP : TRACER_USUAL;
	shared->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (shared->wakeup_fd < 0)
		return error__no_descriptor(error);
	return presets__load(&shared->presets, &shared->options, error);
}

static void size_pool(struct shared_context *shared)
{
	if (shared->several)
		shared->pool.size = shared->admitted - shared->retired > SHARED_ROOMY_MAX
					    ? TRACER_LEAN
					    : TRACER_USUAL;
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
	size_pool(shared);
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
	size_pool(shared);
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

void shared__free(struct shared_context *shared)
{
	proc_events__close(shared->proc_events);
	tracer_pool__free(&shared->pool);
	presets__free(&shared->presets);
	file_cache__free(&shared->cache);
	binary__put(shared->driver);
	stats__free(&shared->stats);
	if (shared->wakeup_fd >= 0)
		close(shared->wakeup_fd);
	pthread_mutex_destroy(&shared->lock);
}
