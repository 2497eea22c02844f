/* Rows whose work shared a stretch between two moments when the GPU was known to be done. */
#pragma once

#include "base/map.h"

#define GROUP_MEMBERS_MAX 32
#define GROUPS_MAX 256

struct row;

struct group {
	struct member {
		const struct row
			*row; /* NULL for code outside all rows, and for any beyond the limit */
		uint64_t launches;
	} members[GROUP_MEMBERS_MAX];
	size_t size;
	uint64_t count; /* of stretches */
	uint64_t total_ns;
};

/* A zeroed one is empty. */
struct groups {
	struct map all; /* by the set of their rows */
	struct group open;
};

/* The row has enqueued an operation in the present stretch. */
void groups__join(struct groups *groups, const struct row *row, uint64_t launches);
void groups__close(struct groups *groups, uint64_t ns);
void groups__free(struct groups *groups);
