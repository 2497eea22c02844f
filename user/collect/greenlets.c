#include "collect/greenlets.h"

#include "collect/thread.h"

#define HOSTS_KEPT 1024
#define SLOTS_MAX 16384

/* A real thread that runs greenlets. */
struct host {
	uint32_t current;
	/* The first greenlet has the thread's own id. */
	ARRAY(struct greenlet_slot {
		uint64_t greenlet;
		uint32_t id;
	})
	slots;
};

static bool is_busy(const struct map *threads, uint32_t id)
{
	const struct thread *thread = map__get_id(threads, id);

	return thread && thread__is_busy(thread);
}

static void free_host(void *host)
{
	array__free(&((struct host *)host)->slots);
	free(host);
}

/* Threads end unannounced. */
static bool keep_if_busy(void *value, void *threads)
{
	const struct host *host = value;

	array__for_each(slot, &host->slots) {
		if (is_busy(threads, slot->id) || host->slots.count > 1)
			return true;
	}
	free_host(value);
	return false;
}

static struct greenlet_slot *find_slot(struct host *host, const struct map *threads,
				       uint64_t greenlet)
{
	array__for_each(slot, &host->slots) {
		if (slot->greenlet == greenlet)
			return slot;
	}
	array__for_each(slot, &host->slots) {
		if (!is_busy(threads, slot->id))
			return slot;
	}
	return host->slots.count < SLOTS_MAX ? array__add(&host->slots) : NULL;
}

void greenlets__switch(struct greenlets *greenlets, const struct map *threads, uint32_t tid,
		       uint64_t greenlet)
{
	struct host *host = map__get_id(&greenlets->hosts, tid);
	struct greenlet_slot *slot;

	if (!host && map__count(&greenlets->hosts) % HOSTS_KEPT == HOSTS_KEPT - 1)
		map__filter(&greenlets->hosts, keep_if_busy, (void *)threads);
	host = host ?: map__add_id(&greenlets->hosts, tid, sizeof(*host));
	if (!host)
		return;
	host->current = tid; /* without room, calls interleave, and are marked for it */
	slot = find_slot(host, threads, greenlet);
	if (!slot)
		return;
	if (!slot->id)
		slot->id = host->slots.count == 1 ? tid : GREENLET_FIRST_ID + greenlets->count++;
	slot->greenlet = greenlet;
	host->current = slot->id;
}

uint32_t greenlets__current(const struct greenlets *greenlets, uint32_t tid)
{
	const struct host *host = greenlets->count ? map__get_id(&greenlets->hosts, tid) : NULL;

	return host ? host->current : tid;
}

void greenlets__free(struct greenlets *greenlets)
{
	map__clear(&greenlets->hosts, free_host);
}
