#include "collect/greenlets.h"

#include "collect/thread.h"

#define HOSTS_KEPT 1024
#define GUESTS_MAX 16384

struct host {
	uint32_t current;
	/* The first has the thread's own id. */
	ARRAY(struct guest {
		uint64_t greenlet;
		uint32_t id;
	})
	guests;
};

static bool is_busy(const struct map *threads, uint32_t id)
{
	const struct thread *thread = map__get_id(threads, id);

	return thread && (thread->stack.count || thread->modules.count);
}

static void free_host(void *host)
{
	array__free(&((struct host *)host)->guests);
	free(host);
}

/* Threads end unannounced. */
static bool keep_if_busy(void *value, void *threads)
{
	const struct host *host = value;

	array__for_each(guest, &host->guests) {
		if (is_busy(threads, guest->id) || host->guests.count > 1)
			return true;
	}
	free_host(value);
	return false;
}

static struct guest *find_guest(struct host *host, const struct map *threads, uint64_t greenlet)
{
	array__for_each(guest, &host->guests) {
		if (guest->greenlet == greenlet)
			return guest;
	}
	array__for_each(guest, &host->guests) {
		if (!is_busy(threads, guest->id))
			return guest;
	}
	return host->guests.count < GUESTS_MAX ? array__add(&host->guests) : NULL;
}

void greenlets__switch(struct greenlets *greenlets, const struct map *threads, uint32_t tid,
		       uint64_t greenlet)
{
	struct host *host = map__get_id(&greenlets->hosts, tid);
	struct guest *guest;

	if (!host && map__count(&greenlets->hosts) % HOSTS_KEPT == HOSTS_KEPT - 1)
		map__filter(&greenlets->hosts, keep_if_busy, (void *)threads);
	host = host ?: map__add_id(&greenlets->hosts, tid, sizeof(*host));
	if (!host)
		return;
	host->current = tid; /* without room, calls interleave, and are marked for it */
	guest = find_guest(host, threads, greenlet);
	if (!guest)
		return;
	if (!guest->id)
		guest->id = host->guests.count == 1 ? tid : GREENLET_FIRST_ID + greenlets->count++;
	guest->greenlet = greenlet;
	host->current = guest->id;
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
