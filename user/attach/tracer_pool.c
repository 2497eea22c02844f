#include "attach/tracer_pool.h"

#include "base/worker.h"

void tracer_pool__init(struct tracer_pool *pool)
{
	*pool = (struct tracer_pool){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
}

struct tracer *tracer_pool__take(struct tracer_pool *pool, struct execprof_error *error)
{
	struct tracer *tracer;

	pthread_mutex_lock(&pool->lock);
	tracer = pool->count ? pool->ready[--pool->count] : NULL;
	pthread_cond_signal(&pool->taken);
	pthread_mutex_unlock(&pool->lock);
	return tracer ?: tracer__load(pool->size, error);
}

/* A failure to load is ignored here: whoever next finds the pool empty will learn why. */
static void *replace(void *context)
{
	struct tracer_pool *pool = context;
	struct execprof_error ignored;

	pthread_mutex_lock(&pool->lock);
	while (pool->loading) {
		struct tracer *tracer = NULL;

		if (pool->count < TRACER_POOL_MAX) {
			pthread_mutex_unlock(&pool->lock);
			tracer = tracer__load(pool->size, &ignored);
			pthread_mutex_lock(&pool->lock);
		}
		if (tracer)
			pool->ready[pool->count++] = tracer;
		else if (pool->loading)
			pthread_cond_wait(&pool->taken, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

int tracer_pool__keep_ready(struct tracer_pool *pool, struct execprof_error *error)
{
	for (; pool->count < TRACER_POOL_MAX; pool->count++) {
		pool->ready[pool->count] = tracer__load(pool->size, error);
		if (!pool->ready[pool->count])
			return -1;
	}
	pool->loading = true;
	if (!worker__start_or_explain(&pool->loader, replace, pool, error))
		return 0;
	pool->loading = false;
	return -1;
}

void tracer_pool__free(struct tracer_pool *pool)
{
	const bool loading = pool->loading;

	pthread_mutex_lock(&pool->lock);
	pool->loading = false;
	pthread_cond_signal(&pool->taken);
	pthread_mutex_unlock(&pool->lock);
	if (loading)
		pthread_join(pool->loader, NULL);
	while (pool->count)
		tracer__free(pool->ready[--pool->count]);
}
