#include "target/file_cache.h"

#include <stdlib.h>
#include <string.h>

#define ANSWERS_MAX 8192

/* Nothing in a key can be forged to make one container's file pass for another's. */
struct key {
	uint64_t device, inode, changed_s, changed_ns, topic, terms;
};

static struct key key_of(struct file_cache_key question)
{
	const struct stat *file = question.file;

	return (struct key){ file->st_dev,	    file->st_ino,   file->st_ctim.tv_sec,
			     file->st_ctim.tv_nsec, question.topic, question.terms };
}

const void *file_cache__get(struct file_cache *cache, struct file_cache_key question)
{
	const struct key key = key_of(question);
	const void *answer;

	if (!cache)
		return NULL;
	pthread_mutex_lock(&cache->lock);
	answer = map__get(&cache->answers, &key, sizeof(key));
	pthread_mutex_unlock(&cache->lock);
	return answer;
}

void file_cache__put(struct file_cache *cache, struct file_cache_key question, const void *answer,
		     size_t size)
{
	const struct key key = key_of(question);
	void *copy = NULL;

	if (!cache)
		return;
	pthread_mutex_lock(&cache->lock);
	if (map__count(&cache->answers) < ANSWERS_MAX &&
	    !map__get(&cache->answers, &key, sizeof(key)))
		copy = map__add(&cache->answers, &key, sizeof(key), size);
	if (copy)
		memcpy(copy, answer, size);
	pthread_mutex_unlock(&cache->lock);
}

void file_cache__free(struct file_cache *cache)
{
	map__clear(&cache->answers, free);
	pthread_mutex_destroy(&cache->lock);
}
