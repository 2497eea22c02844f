/* Tracers that are loaded ahead of need, since a new process will not wait for the verifier. */
#pragma once

#include <pthread.h>

#include "attach/tracer.h"

#define TRACER_POOL_MAX 6

struct tracer_pool {
	pthread_mutex_t lock;
	pthread_cond_t taken;
	struct tracer *ready[TRACER_POOL_MAX];
	size_t count;
	_Atomic enum tracer_size size; /* of those that are loaded from now on */
	pthread_t loader;
	bool loading;
};

void tracer_pool__init(struct tracer_pool *pool);
/* One that is ready, or else a new one. Any thread may ask. */
struct tracer *tracer_pool__take(struct tracer_pool *pool, struct execprof_error *error);
/* Loads them, and from then on replaces those that are taken. */
int tracer_pool__keep_ready(struct tracer_pool *pool, struct execprof_error *error);
void tracer_pool__free(struct tracer_pool *pool);
