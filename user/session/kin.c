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
	kin->spares.size = kin->dump_limit ? TRACER_WITH_DUMP : TRACER_USUAL;
	kin->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (kin->bell < 0)
		return error__no_descriptor(error);
	return choice__make(&kin->choice, kin->options.preset, error);
}

static void size_spares(struct kin *kin)
{
	if (kin->several)
		kin->spares.size =
			kin->admitted - kin->retired > KIN_ROOMY_MAX ? TRACER_LEAN : TRACER_USUAL;
}

int kin__admit(struct kin *kin, struct execprof *session, struct execprof_error *error)
{
	bool room;

	pthread_mutex_lock(&kin->lock);
	room = kin->admitted < KIN_IN_ALL_MAX && kin->admitted - kin->retired < KIN_AT_ONCE_MAX;
	if (room)
		kin->roster[kin->admitted++] = session;
	size_spares(kin);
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
	size_spares(kin);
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
	choice__free(&kin->choice);
	memo__free(&kin->memo);
	binary__put(kin->driver);
	ledger__free(&kin->ledger);
	if (kin->bell >= 0)
		close(kin->bell);
	pthread_mutex_destroy(&kin->lock);
}
