/* Who made a call of CUDA: a line of Python if the thread runs any, or else a native function. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "cpython/object.h"
#include "protocol.h"
#include "target/binary.h"

/* Where a call comes from. */
struct caller {
	char *function; /* NULL, like the file, if unknown */
	char *file;
	uint32_t line; /* 0 in native code */
};

/* Zeroed callers are ready once they have their interpreter, which need not have been found. */
struct callers {
	const struct py_runtime *py;
	struct map known;
	ARRAY(struct native_caller *) unnamed;
	ARRAY(struct binary *) files;
	ARRAY(struct code_range) ranges;
	uint64_t code_stamp; /* of the process, when those were read */
	uint64_t checked_ns;
};

/* Lasts as long as `callers`. NULL if unknown. A native caller gets its name later. */
const struct caller *callers__find(struct callers *callers, const struct cuda_event *event);
/* The same, whether or not the thread runs Python. */
const struct caller *callers__find_native(struct callers *callers, const struct cuda_event *event);
/* Names the native callers, from symbols, which can take long. */
void callers__name(struct callers *callers);
void callers__free(struct callers *callers);
