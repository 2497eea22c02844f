/* The presets that are in use, as --preset chooses them from the built-in ones and from files. */
#pragma once

#include <limits.h>

#include "presets/preset.h"
#include "protocol.h"

#define PRESETS_REQUESTS_MAX AWAITED_NAMES /* different names of functions that requests call */

/* Empty when zeroed. */
struct presets {
	ARRAY(struct preset *) list;
	struct map rules; /* the first for each function, by its name */
	bool has_python;  /* anything but "none" and native runtimes was chosen */
	/* Those of the presets that have direct methods, and then NULL. */
	const char *requests[PRESETS_REQUESTS_MAX + 1];
};

/* Loads those of options->preset and options->tensor_ops. Free them even if this fails. */
int presets__load(struct presets *presets, const struct execprof_options *options,
		  struct execprof_error *error);
void presets__free(struct presets *presets);

static inline bool presets__have_rules(const struct presets *presets)
{
	return map__count(&presets->rules);
}

/* The first rule for a function of this name, or NULL. Its namesakes follow it. */
const struct rule *presets__rule(const struct presets *presets, const char *function);
/*
 * The same for a function's qualified name. A model's method may have as common a name as `run`,
 * so its rule is only for the function that its own class defines.
 */
const struct rule *presets__rule_of(const struct presets *presets, const char *qualname);
/* The preset that has the line `runtime NAME`, or NULL. */
const struct preset *presets__find_runtime(const struct presets *presets, const char *name);
/* Copies the patterns of one kind, but for those of Python that wait for an import. */
int presets__copy_patterns(const struct presets *presets, enum pattern_kind kind,
			   struct patterns *to, struct execprof_error *error);

/* Writes the names that --preset takes, with commas between them. */
void presets__names(char *out, size_t size);
/*
 * Copies the next name or path in an argument of --preset, and moves `rest` past it. False at the
 * end, and for NULL.
 */
bool presets__next_word(const char **rest, char word[PATH_MAX]);
/* Whether such a word is a name, and so no path. */
bool presets__is_name(const char *word);
