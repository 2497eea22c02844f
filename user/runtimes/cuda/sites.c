#include "runtimes/cuda/sites.h"

#include "base/clock.h"

#define SITES_MAX 4096 /* beyond which new callers count as unknown */
#define SLOW_NS 100000

struct sync_site {
	struct sync_site_key key;
	uint64_t calls;
	uint64_t wait_ns;
};

/* A sync is listed even if it did not wait: it still keeps the host from running ahead. */
static bool is_sync_site(const struct gpu_call *call)
{
	if (!gpu_call__may_block(call->verb, call->direction))
		return false;
	if (gpu_verb__stalls(call->verb) ||
	    (call->verb == GPU_COPY_ASYNC && call->direction != GPU_TO_HOST))
		return since(call->begin_ns, call->end_ns) > SLOW_NS;
	return true;
}

bool sites__add(struct map *sites, struct sync_site_key key, const struct gpu_call *call,
		uint64_t wait_ns)
{
	struct sync_site *site;

	if (!is_sync_site(call))
		return true;
	site = map__get(sites, &key, sizeof(key));
	if (!site && map__count(sites) >= SITES_MAX) {
		key.caller = NULL;
		site = map__get(sites, &key, sizeof(key));
	}
	if (!site) {
		site = map__add(sites, &key, sizeof(key), sizeof(*site));
		if (!site)
			return false;
		site->key = key;
	}
	site->calls++;
	site->wait_ns += wait_ns;
	return true;
}

static void copy_site(const struct sync_site *site, struct builder *builder)
{
	const struct caller *caller = site->key.caller ?: &(struct caller){ 0 };
	struct execprof_snapshot *snapshot = builder->snapshot;
	uint64_t part[] = { site->calls, site->wait_ns };
	struct execprof_site *copy;

	period__clip(&builder->period, (uintptr_t)site, part, sizeof(part));
	copy = part[0] ? snapshot__add(snapshot, &snapshot->sites) : NULL;
	if (copy)
		*copy = (struct execprof_site){
			.call = snapshot__keep(snapshot, site->key.call->name),
			.function = snapshot__keep(snapshot, caller->function),
			.file = snapshot__keep(snapshot, caller->file),
			.line = caller->line,
			.stage = snapshot__keep(
				snapshot, site->key.stage ? site->key.stage->label->name : NULL),
			.calls = part[0],
			.wait_ns = part[1],
		};
}

void sites__copy(const struct map *sites, struct builder *builder)
{
	map__for_each(const struct sync_site, site, sites)
		copy_site(site, builder);
}
