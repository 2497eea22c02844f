/* Which of the target's classes are pipelines, and of which framework. */
#pragma once

#include "base/map.h"
#include "cpython/object.h"
#include "presets/presets.h"

#define PIPELINE_NAME_MAX 128
#define CLASS_RULES_MAX 8

/* What a call is made on. */
struct receiver {
	uint64_t object; /* its first argument */
	uint64_t type;
	uint32_t type_version;
};

struct receiver receiver__read(const struct py_runtime *py, uint64_t object);

struct pipeline_class {
	const struct preset *preset;
	const struct rule *request; /* the preset's first whole that the class has */
	const struct rule
		*rules[CLASS_RULES_MAX]; /* for the classes that it inherits; then NULLs */
	uint64_t marker;		 /* the value of the class's marker attribute, or 0 */
	bool is_block;			 /* a step of a pipeline, which has no preset itself */
	bool resumes;			 /* its requests are generators or coroutines */
	uint64_t type;
	uint32_t version;
	uint32_t checks_left; /* how many more instances to check for the marker attribute */
	char name[];
};

struct classes {
	const struct py_runtime *py;
	const struct presets *presets;
	struct stats *stats;
	struct map known; /* by type, with no preset for those that are not pipelines */
};

/* The receiver's class if that is a pipeline's, or NULL. Valid until the next call. */
const struct pipeline_class *classes__find(struct classes *classes, const struct receiver *self);
/* The name of the receiver's class if that is a block's, or NULL. Valid until the next call. */
const char *classes__block(struct classes *classes, const struct receiver *self);
/* Whether a rule for a class holds for the receiver. */
bool classes__match(struct classes *classes, const struct receiver *self, const struct rule *rule);
/* Whether a rule needs the first argument of the calls of the receiver, which may be no object. */
bool classes__wants_argument(struct classes *classes, const struct receiver *self);
/* Visits each class seen so far that a rule holds for, if that is the preset's or a model's. */
void classes__for_each_match(const struct classes *classes, const struct preset *preset,
			     void (*visit)(uint64_t type, const struct rule *rule, void *context),
			     void *context);
void classes__clear(struct classes *classes);
