/* Applies a preset: decides which Python calls are a pipeline's stages, and what to call them. */
#pragma once

#include "collect/collector.h"
#include "trace/pipelines.h"

struct stages {
	struct ledger *ledger;
	struct pipelines pipelines;
	struct map labels; /* a set of those that we made */
	bool late;
};

/* Finds the pipelines that exist and gives their stages empty rows. Returns how many there are. */
size_t stages__survey(struct stages *stages);
/*
 * Fills in the span's label, subject and pipeline if the call is a stage; else leaves the label
 * NULL. Returns whether the receiver is a pipeline.
 */
bool stages__name(struct stages *stages, const struct thread *thread, const struct rule *rule,
		  const struct receiver *self, struct span *span);
/* Marks all stages, from now on too, as ones that may have missed calls. */
void stages__mark_late(struct stages *stages);
void stages__free(struct stages *stages);
