#include "target/memo.h"

#include <stdlib.h>
#include <string.h>

#define ANSWERS_MAX 8192

/* Nothing in it can be forged to make one container's file pass for another's. */
struct key {
	uint64_t device, inode, changed_s, changed_ns, topic, terms;
};

static struct key key_of(struct memo_question question)
{
	const struct stat *file = question.file;

	return (struct key){ file->st_dev,	    file->st_ino,   file->st_ctim.tv_sec,
			     file->st_ctim.tv_nsec, question.topic, question.terms };
}

const void *memo__recall(struct memo *memo, struct memo_question question)
{
	const struct key key = key_of(question);
	const void *answer;

	if (!memo)
		return NULL;
	pthread_mutex_lock(&memo->lock);
	answer = map__get(&memo->answers, &key, sizeof(key));
	pthread_mutex_unlock(&memo->lock);
	return answer;
}

void memo__keep(struct memo *memo, struct memo_question question, const void *answer, size_t size)
{
	const struct key key = key_of(question);
	void *copy = NULL;

	if (!memo)
		return;
	pthread_mutex_lock(&memo->lock);
	if (map__count(&memo->answers) < ANSWERS_MAX &&
	    !map__get(&memo->answers, &key, sizeof(key)))
		copy = map__add(&memo->answers, &key, sizeof(key), size);
	if (copy)
		memcpy(copy, answer, size);
	pthread_mutex_unlock(&memo->lock);
}

void memo__free(struct memo *memo)
{
	map__clear(&memo->answers, free);
	pthread_mutex_destroy(&memo->lock);
}
