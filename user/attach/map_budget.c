#include "attach/map_budget.h"

#include <bpf/bpf.h>
#include <stdint.h>
#include <unistd.h>

#include "base/array.h"
#include "protocol.h"
#include "execprof.skel.h"

/* Each tier has room for so many tracers at a time, whose sizes are the full ones over these. */
static const struct tier {
	size_t tracers;
	unsigned int ring_divisor;
	unsigned int codes_divisor;
	unsigned int names_divisor;
} tiers[MAP_BUDGET_TIERS] = {
	{ 1, 1, 1, 1 },
	{ 8, 2, 8, 1 },
	{ 24, 8, 16, 4 },
	{ SIZE_MAX, 16, 16, 4 },
};

void map_budget__init(struct map_budget *budget, bool has_several, bool has_dump)
{
	*budget = (struct map_budget){ has_several, has_dump, PTHREAD_MUTEX_INITIALIZER };
}

static void shrink(struct bpf_map *map, unsigned int divisor)
{
	bpf_map__set_max_entries(map, bpf_map__max_entries(map) / divisor);
}

/* The first tracer creates the shared maps. */
static int share_maps(struct map_budget *budget, struct execprof_bpf *bpf)
{
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} shared[MAP_BUDGET_SHARED] = {
		{ bpf->maps.running, 65536 },  { bpf->maps.thread_waits, 32768 },
		{ bpf->maps.gaps, 32768 },     { bpf->maps.unnamed, 16384 },
		{ bpf->maps.places, 16384 },   { bpf->maps.methods, 16384 },
		{ bpf->maps.greenlets, 8192 }, { bpf->maps.callers, 65536 },
	};
	int status = 0;

	for (size_t i = 0; !status && i < ARRAY_SIZE(shared); i++) {
		struct bpf_map *map = shared[i].map;

		if (i == budget->shared_count) {
			const int fd = bpf_map_create(
				bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map),
				bpf_map__value_size(map), shared[i].entries, NULL);

			if (fd < 0)
				return fd;
			budget->shared_fds[budget->shared_count++] = fd;
		}
		status = bpf_map__reuse_fd(map, budget->shared_fds[i]);
	}
	return status;
}

int map_budget__take(struct map_budget *budget, struct execprof_bpf *bpf)
{
	int status, tier = 0;

	pthread_mutex_lock(&budget->lock);
	status = budget->has_several ? share_maps(budget, bpf) : 0;
	while (budget->tracers[tier] == tiers[tier].tracers)
		tier++;
	budget->tracers[tier] += !status;
	bpf->rodata->key_mark = ++budget->serial << KEY_MARK_SHIFT;
	pthread_mutex_unlock(&budget->lock);

	shrink(bpf->maps.ring, tiers[tier].ring_divisor);
	shrink(bpf->maps.codes, tiers[tier].codes_divisor);
	shrink(bpf->maps.kept_names, tiers[tier].names_divisor);
	bpf->rodata->ring_bytes = bpf_map__max_entries(bpf->maps.ring);
	if (budget->has_dump)
		bpf_map__set_max_entries(bpf->maps.dump_pages, DUMP_PAGES);
	return status ?: tier;
}

void map_budget__give_back(struct map_budget *budget, int tier)
{
	budget->tracers[tier]--;
}

void map_budget__free(struct map_budget *budget)
{
	while (budget->shared_count)
		close(budget->shared_fds[--budget->shared_count]);
}
