#include "presets/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"

const char *const pattern_forms[] = {
	[PATTERN_PY] = "MODULE:QUALNAME[=LABEL], as in __main__:Worker.step",
	[PATTERN_NATIVE] = "[LIB:]SYMBOL[=LABEL], as in libfoo.so:ns::run",
};

/* The colon after the scope, as opposed to one of C++'s pairs. */
static const char *find_colon(const char *text, const char *end)
{
	for (; text < end; text++) {
		if (text[0] == ':' && text[1] == ':')
			text++;
		else if (text[0] == ':')
			return text;
	}
	return NULL;
}

/* The = before the label, as opposed to one in operator==(...). */
static const char *find_equals(const char *text)
{
	const char *equals = strrchr(text, '=');

	return equals && equals[1] && !strchr("(>", equals[1]) ? equals : NULL;
}

static int parse(struct pattern *pattern, enum pattern_kind kind, const char *text,
		 struct execprof_error *error)
{
	const char *equals = find_equals(text), *end = equals ? equals : text + strlen(text);
	const char *colon = find_colon(text, end), *name = colon ? colon + 1 : text;
	const char *flag = kind == PATTERN_PY ? "py" : "native";

	if ((kind == PATTERN_PY && !colon) || colon == text || name == end)
		return error__usage(error, "--%s %s: expected %s", flag, text, pattern_forms[kind]);
	if (asprintf(&pattern->option, "--%s %s", flag, text) < 0)
		pattern->option = NULL;
	pattern->kind = kind;
	pattern->scope = colon ? strndup(text, colon - text) : NULL;
	pattern->name = strndup(name, end - name);
	pattern->label = equals ? strdup(equals + 1) : NULL;
	if (!pattern->option || !pattern->name || (colon && !pattern->scope) ||
	    (equals && !pattern->label))
		return error__no_memory(error);
	return 0;
}

struct pattern *patterns__add(struct patterns *patterns, enum pattern_kind kind, const char *text,
			      struct execprof_error *error)
{
	struct pattern *pattern = array__add(&patterns->list);

	if (!pattern)
		error__no_memory(error);
	return pattern && !parse(pattern, kind, text, error) ? pattern : NULL;
}

int patterns__parse(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error)
{
	for (; texts && *texts; texts++) {
		if (!patterns__add(patterns, kind, *texts, error))
			return -1;
	}
	return 0;
}

int patterns__offer(struct patterns *patterns, enum pattern_kind kind, const char *text,
		    struct execprof_error *error)
{
	const size_t count = patterns->list.count;
	struct pattern *pattern = patterns__add(patterns, kind, text, error);

	if (!pattern) {
		patterns->list.count = count; /* the others are still in use */
		return -1;
	}
	pattern->need = PATTERN_OFFERED;
	return 0;
}

/* Replaces a string with a copy. False when out of memory. */
static bool own(char **text)
{
	return !*text || (*text = strdup(*text));
}

int patterns__copy(struct patterns *patterns, const struct patterns *from, enum pattern_kind kind,
		   enum pattern_need need, struct execprof_error *error)
{
	array__for_each(pattern, &from->list) {
		struct pattern *copy;
		int owned = 0;

		if (pattern->kind != kind || pattern->need != need)
			continue;
		copy = array__add(&patterns->list);
		if (copy) {
			*copy = *pattern;
			owned = own(&copy->option) + own(&copy->scope) + own(&copy->name) +
				own(&copy->label);
		}
		if (owned < 4)
			return error__no_memory(error);
	}
	return 0;
}

size_t patterns__named(const struct patterns *patterns)
{
	size_t count = 0;

	array__for_each(pattern, &patterns->list)
		count += pattern->need != PATTERN_OFFERED;
	return count;
}

bool patterns__have_met(const struct patterns *patterns, const struct pattern *pattern)
{
	array__for_each(other, &patterns->list) {
		if (other->matched && (other == pattern || pattern__shares_row(other, pattern)))
			return true;
	}
	return false;
}

void patterns__free(struct patterns *patterns)
{
	array__for_each(pattern, &patterns->list) {
		free(pattern->option);
		free(pattern->scope);
		free(pattern->name);
		free(pattern->label);
		free(pattern->hint);
	}
	array__free(&patterns->list);
}

bool pattern__shares_row(const struct pattern *a, const struct pattern *b)
{
	return a->preset == b->preset && a->line && a->label && b->label &&
	       !strcmp(a->label, b->label);
}

struct label *pattern__label(const struct pattern *pattern, struct stats *stats, const char *name)
{
	struct label *label = stats__label(
		stats, pattern->role == PATTERN_COMPONENT ? LABEL_COMPONENT : LABEL_METHOD, name);

	if (label && pattern->role == PATTERN_WHOLE)
		label->whole_of = stats__label(stats, LABEL_PIPELINE, pattern->preset);
	return label;
}

void label_text__complete(const char *label, const char *own, char out[STATS_NAME_MAX])
{
	snprintf(out, STATS_NAME_MAX, "%.*s%s", (int)(strstr(label, "{$") - label), label, own);
}

bool glob__matches(const char *glob, const char *text)
{
	return !strcmp(glob, text) || (strpbrk(glob, "*?[") && !fnmatch(glob, text, 0));
}

bool globs__match(const char *const *globs, const char *text)
{
	while (globs && *globs && !glob__matches(*globs, text))
		globs++;
	return globs && *globs;
}

bool pattern__is_glob(const struct pattern *pattern)
{
	return strpbrk(pattern->name, "*?[") || (pattern->scope && strpbrk(pattern->scope, "*?["));
}

bool pattern__names_module(const struct pattern *pattern, const char *module)
{
	return glob__matches(pattern->scope, module) ||
	       (!strcmp(module, "__mp_main__") && glob__matches(pattern->scope, "__main__"));
}

bool pattern__names_library(const struct pattern *pattern, const char *path)
{
	char name[256], *dot;

	if (!pattern->scope)
		return true;
	if (strchr(pattern->scope, '/'))
		return glob__matches(pattern->scope, path);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(basename(path), " "), basename(path));
	if (glob__matches(pattern->scope, basename(path)))
		return true;
	do { /* without " (deleted)", then without one suffix after another */
		if (glob__matches(pattern->scope, name) ||
		    (!strncmp(name, "lib", 3) && !strcmp(pattern->scope, name + 3)))
			return true;
		dot = strrchr(name, '.');
		if (dot)
			*dot = '\0';
	} while (dot);
	return false;
}

int pattern__explain(const struct pattern *pattern, bool traced, struct execprof_error *error)
{
	static const char *const hints[] = {
		[PATTERN_PY] =
			"name it as it is defined, as in package.module:Class.method (a script is __main__)",
		[PATTERN_NATIVE] = "check the name with nm -C",
	};
	char near[SUGGESTIONS * (sizeof(pattern->near.best[0].text) + 4)], cause[256] = "";

	if (traced && pattern->kind == PATTERN_PY) /* new functions are seen only when they run */
		snprintf(cause, sizeof(cause), " that has run");
	else if (pattern->scope && !pattern->scope_seen)
		snprintf(cause, sizeof(cause), ": %s is not %s", pattern->scope,
			 pattern->kind == PATTERN_PY ? "imported" : "loaded");
	else if (pattern->kind == PATTERN_PY && !pattern->line)
		snprintf(cause, sizeof(cause), " yet, and is waited for");
	suggestions__format(&pattern->near, near, sizeof(near));
	if (pattern->kind == PATTERN_PY && pattern->hint)
		return error__set(error, "%s %s", pattern->option, pattern->hint);
	if (pattern->near.count && pattern->hint)
		return error__set(error, "%s matches no function%s; did you mean %s? Also, %s",
				  pattern->option, cause, near, pattern->hint);
	if (pattern->near.count)
		return error__set(error, "%s matches no function%s; did you mean %s?",
				  pattern->option, cause, near);
	return error__set(error, "%s matches no function%s; %s", pattern->option, cause,
			  pattern->hint ?: hints[pattern->kind]);
}
