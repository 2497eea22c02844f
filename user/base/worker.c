#include "base/worker.h"

#include <signal.h>
#include <sys/param.h>

struct job {
	const char *items;
	size_t count, item_size;
	void (*work)(const void *item);
	_Atomic size_t next;
};

int worker__start(pthread_t *thread, void *(*work)(void *context), void *context)
{
	sigset_t all, before;
	int cause;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	cause = pthread_create(thread, NULL, work, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return cause;
}

int worker__start_or_explain(pthread_t *thread, void *(*work)(void *context), void *context,
			     struct execprof_error *error)
{
	const int cause = worker__start(thread, work, context);

	if (!cause)
		return 0;
	return error__set(error, "cannot start a thread: %s; check ulimit", strerror(cause));
}

static void *do_some(void *context)
{
	struct job *job = context;

	for (size_t i; (i = job->next++) < job->count;)
		job->work(job->items + i * job->item_size);
	return NULL;
}

void workers__run(const void *items, size_t count, size_t item_size, size_t threads_max,
		  void (*work)(const void *item))
{
	struct job job = { items, count, item_size, work };
	pthread_t threads[threads_max];
	size_t started = 0;

	while (started + 1 < MIN(count, threads_max) &&
	       !worker__start(&threads[started], do_some, &job))
		started++;
	do_some(&job);
	while (started)
		pthread_join(threads[--started], NULL);
}
