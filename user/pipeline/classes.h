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
	uint64_t marker; /* the value of the class's marker attribute, or 0 */
	bool is_block;	 /* a step of a pipeline, which has no preset itself */
	bool resumes;	 /* its requests are generators or coroutines */
	uint32_t version;
	uint32_t checks_left; /* how many more instances to check for the marker attribute */
	char name[];
};

struct classes {
	const struct py_runtime *py;
	const struct presets *presets;
	struct map known; /* by type, with no preset for those that are not pipelines */
};

/* The receiver's class if that is a pipeline's, or NULL. Valid until the next call. */
const struct pipeline_class *classes__find(struct classes *classes, const struct receiver *self);
/* The name of the receiver's class if that is a block's, or NULL. Valid until the next call. */
const char *classes__block(struct classes *classes, const struct receiver *self);
void classes__clear(struct classes *classes);
