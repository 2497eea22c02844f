/* What has been found out about files, so that the next process to map one is traced sooner. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "base/map.h"

enum file_fact {
	FILE_FACT_INTERPRETER,
	FILE_FACT_STATICS, /* of a file that has no interpreter */
	FILE_FACT_HAS_NOTHING_NATIVE,
};

/* Any thread may use a cache. */
struct file_cache {
	pthread_mutex_t lock;
	struct map answers;
};

struct file_cache_key {
	const struct stat *file;
	enum file_fact topic;
	uint64_t terms; /* whatever else the answer depends on */
};

/* NULL if the answer is not known, or `cache` is NULL. An answer lasts as long as the cache. */
const void *file_cache__get(struct file_cache *cache, struct file_cache_key question);
/* Keeps a copy, if there is room. */
void file_cache__put(struct file_cache *cache, struct file_cache_key question, const void *answer,
		     size_t size);
void file_cache__free(struct file_cache *cache);
