/* What --preset stands for: frameworks in Python, native runtimes, or a file of the user's. */
#pragma once

#include "presets/pattern.h"
#include "presets/preset.h"

enum runtime {
	RUNTIME_EXECUTORCH,
	RUNTIME_HALIDE,
	RUNTIMES,
};

struct choice {
	const struct preset *const *frameworks; /* up to a NULL; or NULL for none */
	bool runtimes[RUNTIMES];
	bool is_auto;
	struct patterns patterns; /* of a file */
};

/* Their names, as people write them. */
extern const char *const runtime_titles[RUNTIMES];

/* `name` may be NULL for "auto". The choice is to be freed even if this fails. */
int choice__make(struct choice *choice, const char *name, struct execprof_error *error);
void choice__free(struct choice *choice);
