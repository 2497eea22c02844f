/* The functions that the user named: MODULE:QUALNAME[=LABEL] and [LIB:]SYMBOL[=LABEL]. */
#pragma once

#include "base/array.h"
#include "execprof.h"
#include "presets/suggest.h"

enum pattern_kind {
	PATTERN_PY,
	PATTERN_NATIVE,
};

struct pattern {
	enum pattern_kind kind;
	char *option; /* as the user gave it: "--py a:b" */
	char *scope;  /* the module or the library; NULL for any library */
	char *name;
	char *label; /* or NULL */

	bool optional; /* the user did not name it, so it need not match */

	/* What came of it. */
	bool matched;
	bool scope_seen; /* its module or library is loaded, so waiting for it will not help */
	struct suggestions near;
};

struct patterns {
	ARRAY(struct pattern) list;
};

/* `texts` may be NULL, and else ends in NULL. */
int patterns__parse(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error);
/* The same, for optional ones. */
int patterns__offer(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error);
/* How many are not optional. Those come first. */
size_t patterns__required(const struct patterns *patterns);
void patterns__free(struct patterns *patterns);

/* Whether `text` is `glob`, letter for letter or as a shell pattern. */
bool glob__matches(const char *glob, const char *text);
/* The same, for any of a list that ends in NULL, or is NULL. */
bool globs__match(const char *const *globs, const char *text);
/* Whether its MODULE names this one. To a worker of multiprocessing, the script is __mp_main__. */
bool pattern__names_module(const struct pattern *pattern, const char *module);
/* Whether the pattern's LIB names this file: libfoo.so.1 goes by libfoo.so, libfoo and foo too. */
bool pattern__names_library(const struct pattern *pattern, const char *path);
/* Says that the pattern matched nothing, before or while tracing, and what to try. Returns -1. */
int pattern__explain(const struct pattern *pattern, bool traced, struct execprof_error *error);
