/* What the session wants of an engine, besides its patterns. Flags may turn true at any time. */
#pragma once

#include <stdbool.h>

struct py_demand {
	bool samples;
	bool instances;	       /* there may be modules or pipelines */
	bool all_calls;	       /* at the attach: there are some, whose ways are not yet known */
	bool pipelines;	       /* a framework is in use */
	bool awaits_pipeline;  /* the user has named one whose requests only such probes find */
	unsigned int slowdown; /* samples are so many times rarer, as other processes have theirs */
};
