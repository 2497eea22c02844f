/*
 * Reads of another process's memory. A read goes by a thread's id, so each is followed by a check
 * that the id still means the same process. A walk of the heap makes millions of small reads, and
 * may have them served from a direct-mapped cache of whole pages.
 */
#include "target/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#define CACHE_PAGE 4096
#define CACHE_PAGES 2048

struct page_cache {
	unsigned int users;
	uint64_t addresses[CACHE_PAGES];
	char pages[CACHE_PAGES][CACHE_PAGE];
};

/* Unlike /proc/PID/mem, process_vm_readv refuses device memory, where a read could have effects. */
static bool read_through(pid_t tid, uint64_t address, void *out, size_t size)
{
	const struct iovec here = { out, size }, there = { (void *)address, size };

	errno = 0;
	return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool read_now(struct process *process, uint64_t address, void *out, size_t size)
{
	if (!process->reader_tid && read_through(process->pid, address, out, size))
		return !process__has_ended(process);
	if (!process->reader_tid && errno != ESRCH)
		return false;
	/* The main thread has exited. Any other may do so too, and its number be given away. */
	if (!process->reader_tid || !process__has_thread(process, process->reader_tid))
		process->reader_tid = process__live_thread(process);
	return read_through(process->reader_tid, address, out, size) &&
	       process__has_thread(process, process->reader_tid);
}

bool process__read(struct process *process, uint64_t address, void *out, size_t size)
{
	const size_t offset = address % CACHE_PAGE, slot = address / CACHE_PAGE % CACHE_PAGES;
	const uint64_t page = address - offset;
	struct page_cache *cache = process->cache;

	if (!page)
		return false;
	if (!cache || size > CACHE_PAGE - offset)
		return read_now(process, address, out, size);
	if (cache->addresses[slot] != page) {
		cache->addresses[slot] = 0;
		if (!read_now(process, page, cache->pages[slot], CACHE_PAGE))
			return false;
		cache->addresses[slot] = page;
	}
	memcpy(out, cache->pages[slot] + offset, size);
	return true;
}

uint64_t process__word(struct process *process, uint64_t address)
{
	uint64_t word;

	return process__read(process, address, &word, sizeof(word)) ? word : 0;
}

void process__begin_caching(struct process *process)
{
	if (!process->cache) /* without it, reads are just slower */
		process->cache = calloc(1, sizeof(*process->cache));
	if (process->cache)
		process->cache->users++;
}

void process__end_caching(struct process *process)
{
	if (process->cache && --process->cache->users)
		return;
	free(process->cache);
	process->cache = NULL;
}

void process__without_cache(struct process *process, void (*work)(void *context), void *context)
{
	struct page_cache *cache = process->cache;

	process->cache = NULL;
	work(context);
	process->cache = cache;
}
