#include "attach/tracer_pool.h"

#include "base/worker.h"

void tracer_pool__init(struct tracer_pool *pool, bool has_several, bool has_dump)
{
	*pool = (struct tracer_pool){ PTHREAD_MUTEX_INITIALIZER };
	map_budget__init(&pool->budget, has_several, has_dump);
	sem_init(&pool->taken, 0, 0);
}

struct tracer *tracer_pool__take(struct tracer_pool *pool, struct execprof_error *error)
{
	struct tracer *tracer = NULL;

	pthread_mutex_lock(&pool->lock);
	if (pool->count) { /* the oldest, since the first to be loaded have the largest rings */
		tracer = pool->ready[0];
		for (size_t i = 1; i < pool->count; i++)
			pool->ready[i - 1] = pool->ready[i];
		pool->count--;
	}
	pthread_mutex_unlock(&pool->lock);
	sem_post(&pool->taken);
	return tracer ?: tracer__load(&pool->budget, error);
}

/* One thread at a time fills the pool. */
static int fill(struct tracer_pool *pool, struct execprof_error *error)
{
	while (!pool->closing && pool->count < TRACER_POOL_MAX) {
		struct tracer *tracer = tracer__load(&pool->budget, error);

		if (!tracer)
			return -1;
		pthread_mutex_lock(&pool->lock);
		pool->ready[pool->count++] = tracer;
		pthread_mutex_unlock(&pool->lock);
	}
	return 0;
}

/* A failure to load is ignored here: whoever next finds the pool empty will learn why. */
static void *refill(void *context)
{
	struct tracer_pool *pool = context;

	while (sem_wait(&pool->taken), !pool->closing)
		fill(pool, &(struct execprof_error){ 0 });
	return NULL;
}

int tracer_pool__keep_ready(struct tracer_pool *pool, struct execprof_error *error)
{
	pool->loading =
		!fill(pool, error) && !worker__start_or_explain(&pool->loader, refill, pool, error);
	return pool->loading ? 0 : -1;
}

void tracer_pool__free(struct tracer_pool *pool)
{
	pool->closing = true;
	sem_post(&pool->taken);
	if (pool->loading)
		pthread_join(pool->loader, NULL);
	while (pool->count)
		tracer__free(pool->ready[--pool->count]);
	map_budget__free(&pool->budget);
}
