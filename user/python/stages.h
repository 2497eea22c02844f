/* Applies a preset: decides which Python calls are a pipeline's stages, and what to call them. */
#pragma once

#include "collect/collector.h"
#include "python/pipelines.h"

struct stages {
	struct ledger *ledger;
	struct pipelines pipelines;
	struct map labels;		/* a set of those that we made */
	struct map owners;		/* by type and function: whether the one has the other */
	const struct preset *framework; /* the latest to be found in the process, or NULL */
	bool late;
};

/* Finds the pipelines that exist and gives their stages empty rows. Returns how many there are. */
size_t stages__survey(struct stages *stages);
/*
 * Fills in the span's label, subject and pipeline if the call is a stage; else leaves the label
 * NULL. Returns whether the rule applies to the receiver as a pipeline.
 */
bool stages__name(struct stages *stages, const struct thread *thread, const struct rule *rule,
		  const struct receiver *self, struct span *span);

/* For a direct callee that is no stage: the attribute that it goes by, or NULL. */
const char *stages__name_callee(struct stages *stages, const struct thread *thread,
				const struct receiver *self);

/* A stage that a pipeline has a function for. */
struct stage_place {
	struct label *label;
	const struct rule *rule;
	const struct part *part; /* NULL for one of the pipeline's own */
	const char *key;	 /* the name that code must load to call it */
};

/* Visits each, some by more than one rule. */
void stages__for_each(struct stages *stages, const struct pipeline *pipeline,
		      void (*visit)(const struct stage_place *place, void *context), void *context);
/* A number that changes when a pipeline gets other functions for its stages. */
uint64_t stages__signature(const struct pipeline *pipeline);
/* The function that a rule names on a pipeline of this type, or in its module; or 0. */
uint64_t stages__own_function(const struct stages *stages, uint64_t type, const struct rule *rule);
/* Marks all stages, from now on too, as ones that may have missed calls. */
void stages__mark_late(struct stages *stages);
void stages__free(struct stages *stages);
