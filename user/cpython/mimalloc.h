/* The heap of a free-threaded build, whose garbage collector keeps no lists of objects. */
#pragma once

#include "cpython/object.h"

#define MIMALLOC_SEGMENT_BYTES (32ULL << 20)
#define MIMALLOC_SLICE_BYTES (64ULL << 10)
#define MIMALLOC_SLICES (MIMALLOC_SEGMENT_BYTES / MIMALLOC_SLICE_BYTES)
#define MIMALLOC_TAG_GC 2 /* the next one is for such objects with a dict before them */
#define MIMALLOC_TRACKED 1

/* The start of an entry in a segment's table of slices. layouts/generate.c checks it. */
struct mimalloc_page {
	uint32_t slice_count, slice_offset;
	uint8_t flags : 3, tag : 4;
	uint8_t type_offset; /* in a block, of its object's type */
	uint16_t capacity;   /* in blocks */
	uint64_t free;
	uint32_t used, block_size;
};

/*
 * Visits the objects that the collector tracks. `known` is any one of them. False if it gave up,
 * for clock__effort() had passed the deadline.
 */
bool py_mimalloc__for_each(const struct py_runtime *py, uint64_t known, uint64_t deadline_ns,
			   void (*visit)(uint64_t object, uint64_t type, void *context),
			   void *context);
