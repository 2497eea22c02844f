#include "presets/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"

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

	if (kind == PATTERN_PY && (!colon || colon == text || name == end))
		return error__usage(
			error,
			"--py %s: expected MODULE:QUALNAME[=LABEL], as in __main__:Worker.step",
			text);
	if (colon == text || name == end)
		return error__usage(
			error,
			"--native %s: expected [LIB:]SYMBOL[=LABEL], as in libfoo.so:ns::run",
			text);
	if (asprintf(&pattern->option, "--%s %s", kind == PATTERN_PY ? "py" : "native", text) < 0)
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

int patterns__parse(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error)
{
	for (; texts && *texts; texts++) {
		struct pattern *pattern = array__add(&patterns->list);

		if (!pattern)
			return error__no_memory(error);
		if (parse(pattern, kind, *texts, error))
			return -1;
	}
	return 0;
}

int patterns__offer(struct patterns *patterns, enum pattern_kind kind, const char *const *texts,
		    struct execprof_error *error)
{
	size_t first = patterns->list.count;

	if (patterns__parse(patterns, kind, texts, error)) {
		patterns->list.count = first; /* the others are still in use */
		return -1;
	}
	while (first < patterns->list.count)
		patterns->list.items[first++].optional = true;
	return 0;
}

size_t patterns__required(const struct patterns *patterns)
{
	size_t count = 0;

	array__for_each(pattern, &patterns->list)
		count += !pattern->optional;
	return count;
}

void patterns__free(struct patterns *patterns)
{
	array__for_each(pattern, &patterns->list) {
		free(pattern->option);
		free(pattern->scope);
		free(pattern->name);
		free(pattern->label);
	}
	array__free(&patterns->list);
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
		[PATTERN_NATIVE] =
			"check the name with nm -C (a stripped file has only the symbols that it exports)",
	};
	char near[SUGGESTIONS * (sizeof(pattern->near.best[0].text) + 4)], cause[256] = "";

	if (traced && pattern->kind == PATTERN_PY) /* new functions are seen only when they run */
		snprintf(cause, sizeof(cause), " that has run");
	else if (pattern->scope && !pattern->scope_seen)
		snprintf(cause, sizeof(cause), ": %s is not %s", pattern->scope,
			 pattern->kind == PATTERN_PY ? "imported" : "loaded");
	suggestions__format(&pattern->near, near, sizeof(near));
	if (pattern->near.count)
		return error__set(error, "%s matches no function%s; did you mean %s?",
				  pattern->option, cause, near);
	return error__set(error, "%s matches no function%s; %s", pattern->option, cause,
			  hints[pattern->kind]);
}
