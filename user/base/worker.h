/* Threads of the library's own. They take no signals, which are the caller's business. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"

/* Returns an errno. */
static inline int worker__start(pthread_t *thread, void *(*work)(void *context), void *context)
{
	sigset_t all, before;
	int cause;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	cause = pthread_create(thread, NULL, work, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return cause;
}

static inline int worker__start_or_explain(pthread_t *thread, void *(*work)(void *context),
					   void *context, struct execprof_error *error)
{
	const int cause = worker__start(thread, work, context);

	if (!cause)
		return 0;
	return error__set(error, "cannot start a thread: %s; check ulimit", strerror(cause));
}
