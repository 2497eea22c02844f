#include "attach/spares.h"

#include "base/worker.h"

void spares__init(struct spares *spares)
{
	*spares = (struct spares){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
}

struct tracer *spares__take(struct spares *spares, struct execprof_error *error)
{
	struct tracer *tracer;

	pthread_mutex_lock(&spares->lock);
	tracer = spares->count ? spares->ready[--spares->count] : NULL;
	pthread_cond_signal(&spares->taken);
	pthread_mutex_unlock(&spares->lock);
	return tracer ?: tracer__load(spares->size, error);
}

/* If one fails to load, whoever next finds none ready will learn why. */
static void *replace(void *context)
{
	struct spares *spares = context;
	struct execprof_error ignored;

	pthread_mutex_lock(&spares->lock);
	while (spares->loading) {
		struct tracer *tracer = NULL;

		if (spares->count < SPARES_MAX) {
			pthread_mutex_unlock(&spares->lock);
			tracer = tracer__load(spares->size, &ignored);
			pthread_mutex_lock(&spares->lock);
		}
		if (tracer)
			spares->ready[spares->count++] = tracer;
		else if (spares->loading)
			pthread_cond_wait(&spares->taken, &spares->lock);
	}
	pthread_mutex_unlock(&spares->lock);
	return NULL;
}

int spares__keep_ready(struct spares *spares, struct execprof_error *error)
{
	for (; spares->count < SPARES_MAX; spares->count++) {
		spares->ready[spares->count] = tracer__load(spares->size, error);
		if (!spares->ready[spares->count])
			return -1;
	}
	spares->loading = true;
	if (!worker__start_or_explain(&spares->loader, replace, spares, error))
		return 0;
	spares->loading = false;
	return -1;
}

void spares__free(struct spares *spares)
{
	const bool loading = spares->loading;

	pthread_mutex_lock(&spares->lock);
	spares->loading = false;
	pthread_cond_signal(&spares->taken);
	pthread_mutex_unlock(&spares->lock);
	if (loading)
		pthread_join(spares->loader, NULL);
	while (spares->count)
		tracer__free(spares->ready[--spares->count]);
}
