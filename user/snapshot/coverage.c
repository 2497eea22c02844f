#include "snapshot/coverage.h"

#include "base/array.h"

/* From the best to the worst. NULL stands for a word that this version does not know. */
static const char *const words[] = {
	"exact", "tail-call", "overrun", "unpaired", "partial", "sampled", "late", NULL, "lossy",
};

static size_t rank_of(const char *word)
{
	size_t unknown = 0;

	for (size_t rank = 0; rank < ARRAY_SIZE(words); rank++) {
		if (!words[rank])
			unknown = rank;
		else if (!strcmp(words[rank], word))
			return rank;
	}
	return unknown;
}

const char *coverage__worse(const char *a, const char *b)
{
	if (!a || !b || a == b)
		return a ?: b;
	return (COMPARE(rank_of(a), rank_of(b)) ?: strcmp(a, b)) > 0 ? a : b;
}
