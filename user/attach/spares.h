/* Tracers that are loaded ahead of need, since a new process will not wait for the verifier. */
#pragma once

#include <pthread.h>

#include "attach/tracer.h"

#define SPARES_MAX 6

struct spares {
	pthread_mutex_t lock;
	pthread_cond_t taken;
	struct tracer *ready[SPARES_MAX];
	size_t count;
	_Atomic enum tracer_size size; /* of those that are loaded from now on */
	pthread_t loader;
	bool loading;
};

void spares__init(struct spares *spares);
/* One that is ready, or else a new one. Any thread may ask. */
struct tracer *spares__take(struct spares *spares, struct execprof_error *error);
/* Loads them, and from then on replaces those that are taken. */
int spares__keep_ready(struct spares *spares, struct execprof_error *error);
void spares__free(struct spares *spares);
