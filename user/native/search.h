/* Goes through the symbols of one file, and plans probes for the patterns and the runtimes. */
#pragma once

#include "native/plan.h"
#include "presets/pattern.h"

#define NATIVE_FUNCTIONS_MAX 10000

/* What all searches so far have come to. */
struct native_findings {
	size_t functions;    /* that can be traced, of patterns and of runtimes with a preset */
	size_t left_out;     /* functions that cannot be */
	char obstacle[512];  /* the latest function that was left out, and why */
	char stripped[512];  /* what to do if the program is stripped; or empty */
	const char *awaited; /* the title of the runtime that --preset names, or NULL */
};

/* What the searches of one process share. */
struct searcher {
	const struct process *process;
	struct stats *stats;
	struct runtime *runtimes;
	struct patterns patterns;
	struct native_findings findings;
};

/* Fills in two plans, whose file the caller has set. */
void searcher__run(struct searcher *searcher, struct native_plan *plan,
		   struct native_plan *unwinders, const struct modules *modules);
/* Opens the library that a pattern names by its path, if it does; or returns -1. */
int searcher__open_library(const struct searcher *searcher, const struct pattern *pattern);

/* --- For runtimes --- */

struct native_plan *search__plan(const struct search *search);
/* A function may have many symbols. True only for the first of them that `owner` claims. */
bool search__claim(struct search *search, const struct symbol *symbol, const void *owner);
/* Notes the label's file, or else the obstacle to tracing it. Returns whether there is none. */
bool search__record(struct search *search, struct label *label, const char *name,
		    const char *obstacle);
/* Plans a function, as native_plan__add_function() does, and records it. The label may be NULL. */
bool search__trace(struct search *search, const struct symbol *symbol, const char *name,
		   struct native_site entry, bool is_api);
/* Adds 1 to the findings' count of functions. */
void search__count_function(struct search *search);
/* Goes through the file's symbols once more. */
void search__revisit(struct search *search, void (*visit)(const struct symbol *, void *context),
		     void *context);
