#include "session/kin.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

int kin__init(struct kin *kin, struct execprof_error *error)
{
	pthread_mutex_init(&kin->lock, NULL);
	pthread_mutex_init(&kin->memo.lock, NULL);
	spares__init(&kin->spares);
	kin->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return kin->bell < 0 ? error__no_descriptor(error) : 0;
}

int kin__admit(struct kin *kin, struct execprof *session, struct execprof_error *error)
{
	bool room;

	pthread_mutex_lock(&kin->lock);
	room = kin->admitted < KIN_IN_ALL_MAX && kin->admitted - kin->retired < KIN_AT_ONCE_MAX;
	if (room)
		kin->roster[kin->admitted++] = session;
	kin->spares.lean = kin->admitted - kin->retired > KIN_ROOMY_MAX;
	pthread_mutex_unlock(&kin->lock);
	if (room)
		return 0;
	return error__set(
		error,
		"no more than %d processes are traced at a time, and %d in one run; name fewer with -p A,B",
		KIN_AT_ONCE_MAX, KIN_IN_ALL_MAX);
}

void kin__retire(struct kin *kin, bool admitted)
{
	pthread_mutex_lock(&kin->lock);
	kin->retired += admitted;
	kin->spares.lean = kin->admitted - kin->retired > KIN_ROOMY_MAX;
	pthread_mutex_unlock(&kin->lock);
	eventfd_write(kin->bell, 1);
}

struct sessions kin__roster(struct kin *kin)
{
	struct sessions roster = { kin->roster };

	pthread_mutex_lock(&kin->lock);
	roster.count = kin->admitted;
	pthread_mutex_unlock(&kin->lock);
	return roster;
}

void kin__note(struct kin *kin, enum coverage coverage, const char *note)
{
	pthread_mutex_lock(&kin->lock);
	ledger__note(&kin->ledger, "%s", note);
	if (coverage != COVERAGE_EXACT) {
		kin->coverage = MAX(kin->coverage, coverage);
		kin->marked_ns = clock__now();
	}
	pthread_mutex_unlock(&kin->lock);
}

void kin__note_blind_time(struct kin *kin, uint64_t ns)
{
	pthread_mutex_lock(&kin->lock);
	kin->blind_ns = MAX(kin->blind_ns, ns);
	pthread_mutex_unlock(&kin->lock);
}

void kin__free(struct kin *kin)
{
	births__close(kin->births);
	spares__free(&kin->spares);
	memo__free(&kin->memo);
	binary__put(kin->driver);
	ledger__free(&kin->ledger);
	if (kin->bell >= 0)
		close(kin->bell);
	pthread_mutex_destroy(&kin->lock);
}
