/* Tracers that are loaded ahead of need, since a new process will not wait for the verifier. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "attach/tracer.h"

#define TRACER_POOL_MAX 6

struct tracer_pool {
	pthread_mutex_t lock;
	sem_t taken;
	struct tracer *ready[TRACER_POOL_MAX];
	_Atomic size_t count;
	struct map_budget budget;
	pthread_t loader;
	bool loading;
	_Atomic bool closing;
};

void tracer_pool__init(struct tracer_pool *pool, bool has_several, bool has_dump);
/* Returns a tracer that is ready, or else loads one. Any thread may call this. */
struct tracer *tracer_pool__take(struct tracer_pool *pool, struct execprof_error *error);
/* Fills the pool, and starts a thread that replaces each tracer that is taken. */
int tracer_pool__keep_ready(struct tracer_pool *pool, struct execprof_error *error);
/* Free the tracers that were taken first. */
void tracer_pool__free(struct tracer_pool *pool);
