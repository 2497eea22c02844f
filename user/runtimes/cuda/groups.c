#include "runtimes/cuda/groups.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

static struct member *find_member(struct group *group, const struct row *row)
{
	for (size_t i = group->size; i--;) {
		if (group->members[i].row == row)
			return &group->members[i];
	}
	return NULL;
}

void groups__join(struct groups *groups, const struct row *row, uint64_t launches,
		  uint64_t since_ns)
{
	struct group *open = &groups->open;
	struct member *member = find_member(open, row);

	if (!open->size)
		groups->begin_ns = since_ns;
	if (!member && open->size >= GROUP_MEMBERS_MAX - 1) {
		row = NULL;
		member = find_member(open, row);
	}
	if (!member) {
		member = &open->members[open->size++];
		*member = (struct member){ row, 0 };
	}
	member->launches += launches;
}

void groups__extend(struct groups *groups, uint64_t until_ns)
{
	groups->end_ns = until_ns;
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

static struct group *find_or_add(struct groups *groups, const struct group *like)
{
	const size_t key_size = like->size * sizeof(uintptr_t);
	uintptr_t key[GROUP_MEMBERS_MAX];
	struct group *group;

	for (size_t i = 0; i < like->size; i++)
		key[i] = (uintptr_t)like->members[i].row;
	qsort(key, like->size, sizeof(key[0]), by_address);
	group = map__get(&groups->all, key, key_size);
	if (group || map__count(&groups->all) >= GROUPS_MAX)
		return group;
	group = map__add(&groups->all, key, key_size, sizeof(*group));
	if (!group)
		return NULL;
	while (group->size < like->size) {
		group->members[group->size].row = like->members[group->size].row;
		group->size++;
	}
	return group;
}

void groups__close(struct groups *groups)
{
	const struct group *open = &groups->open;
	struct group *group = open->size > 1 ? find_or_add(groups, open) : NULL;

	if (group) {
		for (size_t i = 0; i < open->size; i++)
			find_member(group, open->members[i].row)->launches +=
				open->members[i].launches;
		group->count++;
		group->total_ns += since(groups->begin_ns, groups->end_ns);
	}
	groups->open.size = 0;
}

void groups__free(struct groups *groups)
{
	map__clear(&groups->all, free);
}
