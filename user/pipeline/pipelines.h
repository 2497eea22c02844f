/*
 * Our copies of the target's pipelines: which object each of their attributes holds.
 *
 * An event names objects by address, and is handled a little after it happened. By then a pipeline
 * made for one request may be gone, or another may have its address. Both announce themselves by
 * being reconfigured, so it is known when a copy cannot be vouched for: then `missed` is set.
 */
#pragma once

#include "base/array.h"
#include "pipeline/classes.h"

#define PIPELINES_MAX 64

struct part {
	char name[PIPELINE_NAME_MAX];
	const struct preset *preset;
	uint64_t object;
	uint64_t type;
	bool component;
	const struct rule *method; /* of the pipeline, if it is a callable in the place of one */
	/* The module inside what torch.compile returned; or else the object again. */
	uint64_t original;
	uint64_t original_type;
	/* When a reading found it gone, or 0. Events from before then may still be to come. */
	uint64_t gone_ns;
};

struct pipeline {
	uint64_t address;
	uint64_t type;
	uint32_t type_version;
	const struct preset *preset; /* NULL if it could not be read, like the next */
	const struct rule *request;
	ARRAY(struct part) parts;
	uint64_t awaited;    /* a module that it has been given since its last call, or 0 */
	bool is_new;	     /* it has been read since pipelines__take_new() last gave it */
	bool stale;	     /* reconfigured since it was read */
	bool unreadable;     /* and then could not be read */
	uint64_t read_ns;    /* by our clock */
	uint64_t seen_ns;    /* the time of its latest event */
	uint64_t used_ns;    /* and of its latest call */
	uint64_t changed_ns; /* and of a change that pipelines__refresh() has yet to act on */
};

struct pipelines {
	const struct py_runtime *py;
	struct classes classes;
	struct pipeline known[PIPELINES_MAX];
	bool has_new;
	bool missed;
};

/* Reads a pipeline that was found on the heap. */
void pipelines__found(struct pipelines *pipelines, const struct receiver *self);
/* Our copy of the pipeline at `address`, or NULL. */
const struct pipeline *pipelines__get(struct pipelines *pipelines, uint64_t address);
/* A request begins on the pipeline; and the pipeline calls a `pipeline configures` method. */
void pipelines__called(struct pipelines *pipelines, const struct receiver *self, uint64_t now_ns);
void pipelines__reconfigured(struct pipelines *pipelines, const struct receiver *self,
			     uint64_t now_ns);
/* The pipeline gets a callable, or loses an attribute. `module` is the value if a module, or 0. */
void pipelines__rewired(struct pipelines *pipelines, const struct receiver *self, uint64_t module,
			uint64_t now_ns);
/* An attribute of this object has changed. The object may be a part of some pipeline. */
void pipelines__part_changed(struct pipelines *pipelines, uint64_t object, uint64_t now_ns);
void pipelines__reread(struct pipelines *pipelines, uint64_t address);
/* Reads the stale pipelines at once. */
void pipelines__read_stale(struct pipelines *pipelines);
/* Reads the pipelines that have changed, once the change has had time to take effect. */
void pipelines__refresh(struct pipelines *pipelines, uint64_t now_ns);
/* A pipeline that has been read since this function last returned it; or NULL. */
const struct pipeline *pipelines__take_new(struct pipelines *pipelines);

/* The attribute that a call is on, of the pipeline at `address` or, given 0, of the latest seen. */
const struct part *pipelines__find_part(struct pipelines *pipelines, uint64_t address,
					const struct receiver *self);
/* Forgets everything that was read. */
void pipelines__clear(struct pipelines *pipelines);
