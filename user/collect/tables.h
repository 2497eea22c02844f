/*
 * Chooses the rows that a snapshot shows, and copies them to its tables.
 *
 * A callee is a function that a pipeline calls directly and that nobody asked for. It gets a row
 * only if it takes over 1% of its pipeline's time, which is not known until the snapshot. So its
 * self time within counted requests is also kept as "deferred" time, and goes to the request's
 * self time if the callee stays hidden.
 */
#pragma once

#include "collect/builder.h"
#include "collect/observer.h"

/* The builder must have the open calls already. */
void tables__copy(const struct stats *stats, const struct observer *observers,
		  struct builder *builder);
