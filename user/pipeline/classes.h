/* Which of the target's classes are pipelines, and of which framework. */
#pragma once

#include "base/map.h"
#include "cpython/object.h"
#include "presets/presets.h"

#define PIPELINE_NAME_MAX 128

/* What a call is made on. */
struct receiver {
	uint64_t object; /* its first argument */
	uint64_t type;
	uint32_t type_version;
};

struct receiver receiver__read(const struct py_runtime *py, uint64_t object);

struct pipeline_class {
	const struct preset *preset;
	uint64_t marker; /* the class's own, or 0 */
	bool is_block;	 /* of a pipeline; it then has no preset */
	bool resumes;	 /* its requests are generators or coroutines */
	uint32_t version;
	uint32_t doubts; /* so many more instances may show that it is one after all */
	char name[];
};

struct classes {
	const struct py_runtime *py;
	const struct presets *presets;
	struct map known; /* by type, with no preset for those that are not pipelines */
};

/* NULL unless it is a pipeline. Valid until the next call. */
const struct pipeline_class *classes__find(struct classes *classes, const struct receiver *self);
/* The name of its class if it is a block, or NULL. Valid likewise. */
const char *classes__block(struct classes *classes, const struct receiver *self);
void classes__clear(struct classes *classes);
