/*
 * Our copies of the target's pipelines: which object each of their attributes holds.
 *
 * An event names objects by address, and is handled a little after it happened. By then a pipeline
 * made for one request may be gone, or another may have its address. Both announce themselves by
 * being reconfigured, so it is known when a copy cannot be vouched for: then `missed` is set.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "cpython/object.h"
#include "presets/preset.h"

#define PIPELINES_MAX 64
#define PIPELINE_NAME_MAX 128

/* What a call is made on. */
struct receiver {
	uint64_t object; /* its first argument */
	uint64_t type;
	uint32_t type_version;
	uint64_t wrapper; /* the function itself, if it is a decorator's */
};

struct receiver receiver__read(const struct py_runtime *py, uint64_t object);

struct part {
	char name[PIPELINE_NAME_MAX];
	uint64_t object;
	uint64_t type;
	bool component;
	/* What a compiler left in a component's place: the module inside, and replaced methods. */
	uint64_t stand_ins[4];
};

struct pipeline {
	uint64_t address;
	uint64_t type;
	ARRAY(struct part) parts;
	bool stale;	  /* reconfigured since it was read */
	bool unreadable;  /* and then could not be read */
	uint64_t read_ns; /* by our clock */
	uint64_t seen_ns; /* the time of its latest event */
	uint64_t used_ns; /* and of its latest call */
};

struct pipelines {
	const struct py_runtime *py;
	const struct preset *preset;
	struct map types;
	struct pipeline known[PIPELINES_MAX];
	bool missed;
};

/* The name of the type at `address` if it is a pipeline's, or NULL. `version` is its
 * tp_version_tag. */
const char *pipelines__class_name(struct pipelines *pipelines, uint64_t address, uint32_t version);
/* Reads a pipeline that was found on the heap. */
const struct pipeline *pipelines__found(struct pipelines *pipelines, uint64_t address,
					uint64_t type);
/* Our copy of the pipeline at `address`, or NULL. */
const struct pipeline *pipelines__get(struct pipelines *pipelines, uint64_t address);
/* These two take in an event of the pipeline at `address`. */
void pipelines__called(struct pipelines *pipelines, uint64_t address, uint64_t type,
		       uint64_t now_ns);
void pipelines__reconfigured(struct pipelines *pipelines, uint64_t address, uint64_t type,
			     uint64_t now_ns);
/* The attribute that a call is on, of the pipeline at `address` or, given 0, of the latest seen. */
const struct part *pipelines__find_part(struct pipelines *pipelines, uint64_t address,
					const struct receiver *self);
/* Forgets everything that was read. */
void pipelines__clear(struct pipelines *pipelines);
