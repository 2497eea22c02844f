/* Builds a snapshot of the collector. */
#pragma once

#include "collect/collector.h"
#include "collect/period.h"

/*
 * `facts` holds what the collector cannot know: the process, the engine, the probes' hits and
 * cost, and events lost on the way to it. NULL when out of memory.
 */
struct execprof_snapshot *collector__snapshot(struct collector *collector,
					      const struct execprof_overview *facts,
					      struct period period, uint64_t now_ns);
