/*
 * A free-threaded build allocates objects with mimalloc. That takes memory in aligned segments,
 * each with a table of its pages. A page is an array of equal blocks, and has a tag that says
 * whether they are for objects that the collector may track.
 *
 * The lists that lead to the segments belong to threads, and change as we read. So we look instead
 * at every aligned address of the anonymous memory, which also finds what ended threads have left.
 * A segment shows itself by its cookie: its own address, XORed with a secret of the process.
 */
#include "cpython/mimalloc.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct search {
	const struct py_runtime *py;
	uint64_t secret;
	uint64_t deadline_ns;
	void (*visit)(uint64_t object, uint64_t type, void *context);
	void *context;
};

static bool has_time(const struct search *search)
{
	return clock__effort() <= search->deadline_ns;
}

static uint64_t secret_of(const struct py_runtime *py, uint64_t segment)
{
	return py__field(py, segment, py->layout->segment_cookie) ^ segment;
}

/* A page of small blocks leaves its first few out. */
static uint64_t first_block(uint64_t slice, uint64_t block_size)
{
	if (block_size <= 64)
		return slice + 3 * block_size;
	return block_size <= 512 ? slice + block_size : slice;
}

/* A block that was freed is no longer tracked, but one that was never used may hold anything. */
static void search_page(const struct search *search, const struct mimalloc_page *page,
			uint64_t slice)
{
	const struct py_runtime *py = search->py;
	const uint64_t size = page->block_size, first = first_block(slice, size);
	uint8_t is_free[(UINT16_MAX + 1) / CHAR_BIT] = { 0 };

	for (uint64_t block = page->free; (block - first) / size < page->capacity;
	     block = py__field(py, block, 0)) {
		const uint64_t index = (block - first) / size;

		if (isset(is_free, index))
			break;
		setbit(is_free, index);
	}
	for (uint64_t index = 0; index < page->capacity; index++) {
		const uint64_t object =
			first + index * size + page->type_offset - py->layout->probe.object_type;

		if (isclr(is_free, index) &&
		    py__field(py, object, py->layout->object_gc_bits) & MIMALLOC_TRACKED)
			search->visit(object, py__type_of(py, object), search->context);
	}
}

static void search_segment(const struct search *search, uint64_t segment)
{
	const struct py_runtime *py = search->py;
	const uint64_t table = segment + py->layout->segment_slices;
	const uint64_t count = py__field(py, segment, py->layout->segment_slice_count);
	struct mimalloc_page page;

	/* An entry that lies within a page counts no slices. */
	for (uint64_t i = 0; i < MIN(count, MIMALLOC_SLICES) && has_time(search); i++) {
		if (!process__read(py->process, table + i * py->layout->slice_size, &page,
				   sizeof(page)))
			return;
		if (page.slice_count && !page.slice_offset && page.block_size && page.used &&
		    (page.tag == MIMALLOC_TAG_GC || page.tag == MIMALLOC_TAG_GC + 1))
			search_page(search, &page, segment + i * MIMALLOC_SLICE_BYTES);
	}
}

/* `line` is of /proc/PID/maps. Anonymous memory has no device and no inode. */
static void search_mapping(const struct search *search, char *line)
{
	const uint64_t start = strtoull(line, &line, 16);
	const uint64_t end = *line ? strtoull(line + 1, &line, 16) : 0;

	if (strncmp(line, " rw-p ", strlen(" rw-p ")) != 0 || !strstr(line, " 00:00 0 "))
		return;
	for (uint64_t segment = roundup(start, MIMALLOC_SEGMENT_BYTES);
	     segment < end && has_time(search); segment += MIMALLOC_SEGMENT_BYTES) {
		if (secret_of(search->py, segment) != search->secret)
			continue;
		process__begin_caching(search->py->process);
		search_segment(search, segment);
		process__end_caching(search->py->process);
	}
}

bool py_mimalloc__for_each(const struct py_runtime *py, uint64_t known, uint64_t deadline_ns,
			   void (*visit)(uint64_t object, uint64_t type, void *context),
			   void *context)
{
	const struct search search = { py, secret_of(py, known - known % MIMALLOC_SEGMENT_BYTES),
				       deadline_ns, visit, context };
	char name[64], *line = NULL;
	size_t capacity = 0;
	FILE *maps;

	snprintf(name, sizeof(name), "task/%d/maps", process__live_thread(py->process));
	maps = process__fopen(py->process, name);
	if (!maps)
		return true; /* the process has ended */
	while (getline(&line, &capacity, maps) > 0)
		search_mapping(&search, line);
	free(line);
	fclose(maps);
	return has_time(&search);
}
