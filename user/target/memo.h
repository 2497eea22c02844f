/* What has been found out about files, so that the next process to map one is traced sooner. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "base/map.h"

enum memo_topic {
	MEMO_INTERPRETER,
	MEMO_STATICS, /* of a file that has no interpreter */
	MEMO_HAS_NOTHING_NATIVE,
};

/* Any thread may use it. */
struct memo {
	pthread_mutex_t lock;
	struct map answers;
};

struct memo_question {
	const struct stat *file;
	enum memo_topic topic;
	uint64_t terms; /* whatever else the answer depends on */
};

/* NULL if it is not known, as nothing is to a memo that is NULL. It lasts as long as the memo. */
const void *memo__recall(struct memo *memo, struct memo_question question);
/* Keeps a copy, if there is room. */
void memo__keep(struct memo *memo, struct memo_question question, const void *answer, size_t size);
void memo__free(struct memo *memo);
