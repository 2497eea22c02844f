/* The functions that a flag or a preset names: MODULE:QUALNAME[=LABEL] and [LIB:]SYMBOL[=LABEL]. */
#pragma once

#include "base/array.h"
#include "collect/stats.h"
#include "presets/suggest.h"
#include "protocol.h"

enum pattern_kind {
	PATTERN_PY,
	PATTERN_NATIVE,
};

/* What a pattern's row is. */
enum pattern_role {
	PATTERN_METHOD,
	PATTERN_COMPONENT,
	PATTERN_WHOLE, /* a method whose calls are the requests of a pipeline */
};

/* What follows if a pattern matches nothing. A list has its patterns in this order. */
enum pattern_need {
	PATTERN_REQUIRED, /* an error */
	PATTERN_WANTED,	  /* a note */
	PATTERN_OFFERED,  /* nothing: the user did not name it */
};

#define ARGUMENT_NAMES 4

/* An argument of a function, of which only the size or a name is ever shown. */
struct argument {
	const char *names[ARGUMENT_NAMES + 1]; /* any of these; the list ends in NULL */
	const char
		*attributes[ATTRIBUTE_DEPTH]; /* that lead from it to what is meant; then NULLs */
	bool is_name;			      /* it names a row; else its size is wanted */
	char text[];
};

struct pattern {
	enum pattern_kind kind;
	char *option; /* as the user gave it: "--py a:b" */
	char *scope;  /* the module or the library; NULL for any library */
	char *name;
	char *label; /* or NULL */
	enum pattern_role role;
	enum pattern_need need;
	const char *preset;	     /* its name, which a whole gives to its pipeline; or NULL */
	size_t line;		     /* in that preset, or 0 */
	const struct argument *size; /* or NULL */
	const struct argument
		*namer; /* whose name takes the place of the braces in `label`; or NULL */

	/* What has been found of it in the target. */
	bool matched;
	bool scope_seen; /* its module or library is loaded, so waiting for it will not help */
	struct suggestions near;
	char *hint; /* a likelier cause than a wrong name, or NULL */
};

struct patterns {
	ARRAY(struct pattern) list;
};

/* How each kind is written. */
extern const char *const pattern_forms[];

/* NULL on failure. */
struct pattern *patterns__add(struct patterns *patterns, enum pattern_kind kind, const char *text,
			      struct execprof_error *error);
/* `texts` may be NULL, and else ends in NULL. */
int patterns__parse(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error);
/* Adds one that need not match anything. */
int patterns__offer(struct patterns *patterns, enum pattern_kind kind, const char *text,
		    struct execprof_error *error);
/* Adds copies of those that are of this kind and need. Their preset must outlive them. */
int patterns__copy(struct patterns *patterns, const struct patterns *from, enum pattern_kind kind,
		   enum pattern_need need, struct execprof_error *error);
/* How many the user has named. */
size_t patterns__named(const struct patterns *patterns);
/* Whether the pattern has matched, or another line of its preset with the same label has. */
bool patterns__have_met(const struct patterns *patterns, const struct pattern *pattern);
void patterns__free(struct patterns *patterns);

/* Whether it is from a preset that applies by itself, so that the process may well lack it. */
static inline bool pattern__is_built_in(const struct pattern *pattern)
{
	return pattern->need == PATTERN_OFFERED && pattern->preset;
}

/* Whether the pattern may match more than one name. */
bool pattern__is_glob(const struct pattern *pattern);
bool pattern__shares_row(const struct pattern *a, const struct pattern *b);
/* The label, by this name, of a function that matches. NULL if there is no room. */
struct label *pattern__label(const struct pattern *pattern, struct stats *stats, const char *name);

/* Writes a label that ends in {$...}, with `own` in the place of that. */
void label_text__complete(const char *label, const char *own, char out[STATS_NAME_MAX]);

/* Whether `text` is `glob`, letter for letter or as a shell pattern. */
bool glob__matches(const char *glob, const char *text);
/* Whether any glob of the list matches. The list ends in NULL, or is NULL. */
bool globs__match(const char *const *globs, const char *text);
/* Whether the MODULE part names this module. multiprocessing renames __main__ to __mp_main__. */
bool pattern__names_module(const struct pattern *pattern, const char *module);
/* Whether the pattern's LIB names this file: libfoo.so.1 goes by libfoo.so, libfoo and foo too. */
bool pattern__names_library(const struct pattern *pattern, const char *path);
/* Says that the pattern matched nothing, before or while tracing, and what to try. Returns -1. */
int pattern__explain(const struct pattern *pattern, bool traced, struct execprof_error *error);
