/* Rows whose work shared a busy period: the time between two moments when the GPU was idle. */
#pragma once

#include "base/map.h"

#define GROUP_MEMBERS_MAX 32
#define GROUPS_MAX 256

struct row;

struct group {
	struct member {
		const struct row *row; /* NULL outside all rows, and beyond the limit */
		uint64_t launches;
	} members[GROUP_MEMBERS_MAX];
	size_t size;
	uint64_t count; /* of busy periods */
	uint64_t total_ns;
};

/* A zeroed one is empty. */
struct groups {
	struct map all; /* by the set of their rows */
	struct group open;
	uint64_t begin_ns, end_ns; /* of the open one */
};

/* The row has enqueued an operation. If that opens a busy period, it begins at `since_ns`. */
void groups__join(struct groups *groups, const struct row *row, uint64_t launches,
		  uint64_t since_ns);
/* The busy period has lasted until then. */
void groups__extend(struct groups *groups, uint64_t until_ns);
void groups__close(struct groups *groups);
void groups__free(struct groups *groups);
