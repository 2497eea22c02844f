/* Applies a preset: decides which Python calls are a pipeline's stages, and what to call them. */
#pragma once

#include "collect/collector.h"
#include "pipeline/pipelines.h"

struct stages {
	struct collector *collector;
	struct stats *stats; /* the collector's */
	struct pipelines pipelines;
	struct map labels;		/* a set of the stages' labels */
	const struct preset *framework; /* one that the process uses, or NULL */
	uint64_t first_request_ns;	/* 0 until there has been one */
	bool late;
};

/* The process uses this framework. One whose pipelines hold other frameworks' models stays. */
void stages__note_framework(struct stages *stages, const struct preset *framework);
/* The label of a stage. NULL if there is no room. */
struct label *stages__label(struct stages *stages, enum label_kind kind, const char *name);
/* Whether this object, which was found on the heap, is a pipeline. If so, it is read. */
bool stages__adopt(struct stages *stages, uint64_t object);

/* What a call is to a preset. */
struct stage_call {
	const struct rule *rule; /* the first that has the function's name, until one applies */
	struct receiver self;
	bool resumable; /* it is of a generator or a coroutine */
};

/*
 * Fills in the span's label, subject and pipeline if the call is a stage; else leaves the label
 * NULL. Returns whether the rule applies to the receiver as a pipeline.
 */
bool stages__name(struct stages *stages, const struct thread *thread, struct stage_call *call,
		  struct span *span);
/* The label of a block of a pipeline; NULL for any other instance. */
struct label *stages__block(struct stages *stages, const struct receiver *self);
/* The label of a module that a request calls, if its preset takes those for components. */
struct label *stages__module(struct stages *stages, const struct span *request, uint64_t module,
			     const char *path);
/* For a direct callee that is no stage: the attribute that it goes by, or NULL. */
const char *stages__name_callee(struct stages *stages, const struct thread *thread,
				const struct receiver *self);

/* Whether a rule's function on this part of a pipeline would be a stage. */
bool stages__applies(const struct rule *rule, const struct part *part);
/* The row of that stage, or with no part of the pipeline's own. It is new if need be; or NULL. */
struct row *stages__row(struct stages *stages, const struct pipeline *pipeline,
			const struct rule *rule, const struct part *part);

/* Marks all stages, from now on too, as ones that may have missed calls. */
void stages__mark_late(struct stages *stages);
void stages__free(struct stages *stages);
