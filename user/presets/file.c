#include "presets/file.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"

#define FILE_BYTES_MAX (256 << 10)
#define NO_BREAK_SPACE "\xc2\xa0"
#define SPACES " \t\f\v"

static const char *const roles[] = {
	[PATTERN_METHOD] = "method",
	[PATTERN_COMPONENT] = "component",
	[PATTERN_WHOLE] = "whole",
};
static const char *const kinds[] = { [PATTERN_PY] = "py", [PATTERN_NATIVE] = "native" };

struct parser {
	struct patterns *patterns;
	const char *path;
	size_t line;
	const char *name; /* of the pipeline; NULL until a line gives it */
	struct execprof_error *error;
};

#define refuse(parser, format, ...)                                                                \
	error__usage((parser)->error, "%s:%zu: " format, (parser)->path, (parser)->line,           \
		     ##__VA_ARGS__)

/* In place. Returns whether anything is left; of NULL, all is. */
static bool trim(char *text)
{
	const char *start = text ? text + strspn(text, SPACES) : NULL;
	size_t length = text ? strlen(start) : 0;

	if (!text)
		return true;
	while (length && strchr(SPACES, start[length - 1]))
		length--;
	memmove(text, start, length);
	text[length] = '\0';
	return length;
}

static const char *take_word(char **rest)
{
	char *word = *rest + strspn(*rest, SPACES);

	*rest = word + strcspn(word, SPACES);
	if (**rest)
		*(*rest)++ = '\0';
	return word;
}

static int index_of(const char *const *words, int count, const char *word)
{
	while (count-- && strcasecmp(words[count], word) != 0)
		;
	return count;
}

/* A # within a word is C++'s, as in {lambda()#1}. */
static void cut_comment(char *line)
{
	for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
		if (mark == line || strchr(SPACES, mark[-1]))
			*mark-- = '\0';
	}
}

/* A label is one row, so it has one role, and only one is the whole's. */
static int check_label(const struct parser *parser, const struct pattern *added)
{
	array__for_each(other, &parser->patterns->list) {
		const bool same = other == added || pattern__shares_row(other, added);

		if (same && other->role != added->role)
			return refuse(parser, "%.100s is a %s on line %zu; choose another label",
				      added->label, roles[other->role], other->line);
		if (!same && other->role == PATTERN_WHOLE && added->role == PATTERN_WHOLE)
			return refuse(
				parser,
				"line %zu has the whole already; make one a method, or give both one label",
				other->line);
	}
	return 0;
}

static int add_pattern(struct parser *parser, enum pattern_role role, enum pattern_kind kind,
		       char *text)
{
	struct pattern *pattern;

	trim(text);
	pattern = patterns__add(parser->patterns, kind, text, parser->error);
	if (!pattern && !parser->error->usage)
		return -1;
	if (!pattern || !trim(pattern->scope) || !trim(pattern->name) || !trim(pattern->label) ||
	    (text[strlen(text) - 1] == '=' && !strstr(text, "operator")))
		return refuse(parser, "expected %s after %s", pattern_forms[kind], kinds[kind]);
	pattern->role = role;
	pattern->line = parser->line;
	pattern->need = role == PATTERN_WHOLE ? PATTERN_REQUIRED : PATTERN_WANTED;
	free(pattern->option);
	if (asprintf(&pattern->option, "%s:%zu: %s", parser->path, parser->line, text) < 0) {
		pattern->option = NULL;
		return error__no_memory(parser->error);
	}
	return check_label(parser, pattern);
}

static int parse_line(struct parser *parser, char *rest)
{
	const char *word;
	int role, kind;

	cut_comment(rest);
	word = take_word(&rest);
	if (!*word)
		return 0;
	if (!strcasecmp(word, "name")) {
		if (parser->name || !trim(rest))
			return refuse(parser,
				      "expected one name in the file, as in: name my-model");
		parser->name = rest;
		return 0;
	}
	role = index_of(roles, ARRAY_SIZE(roles), word);
	if (role < 0)
		return refuse(parser, "expected whole, component, method or name, and not %.40s",
			      word);
	kind = index_of(kinds, ARRAY_SIZE(kinds), take_word(&rest));
	if (kind < 0)
		return refuse(parser, "expected py or native after %s, and then a pattern", word);
	return add_pattern(parser, role, kind, rest);
}

static int by_need_and_line(const void *first, const void *second)
{
	const struct pattern *a = first, *b = second;

	return COMPARE(a->need, b->need) ?: COMPARE(a->line, b->line);
}

/* Without a name, the pipeline goes by the file's, less its suffix. */
static int name_the_whole(const struct parser *parser)
{
	const char *name = parser->name ?: basename(parser->path), *dot = strrchr(name, '.');
	const size_t length = parser->name || !dot || dot == name ? SIZE_MAX : (size_t)(dot - name);
	bool any = false;

	array__for_each(pattern, &parser->patterns->list) {
		if (pattern->role != PATTERN_WHOLE)
			continue;
		any = true;
		pattern->pipeline = strndup(name, length);
		if (!pattern->pipeline)
			return error__no_memory(parser->error);
	}
	if (any)
		return 0;
	return error__usage(
		parser->error,
		"%s has no whole; add a line for the function that a request calls, as in: whole py __main__:serve",
		parser->path);
}

/* Makes every line end in a line feed alone, and a no-break space a plain one. */
static void normalise(char *text)
{
	char *out = text;

	for (; *text; text++) {
		if (text__begins(text, "\r\n") || text__begins(text, NO_BREAK_SPACE))
			*out++ = *text++ == '\r' ? '\n' : ' ';
		else
			*out++ = (char)(*text == '\r' ? '\n' : *text);
	}
	*out = '\0';
}

int preset_file__read(struct patterns *patterns, FILE *file, const char *path,
		      struct execprof_error *error)
{
	struct parser parser = { patterns, path, .error = error };
	size_t size;
	char *text = text_file__read(file, FILE_BYTES_MAX, &size), *rest = text;
	int status = 0;

	if (!text || strlen(text) < size)
		status = error__usage(error, "--preset %s: %s; expected a short file of text", path,
				      text ? "it is binary" : text_file__cause(errno));
	else
		normalise(text);
	while (rest && !status) {
		parser.line++;
		status = parse_line(&parser, strsep(&rest, "\n"));
	}
	status = status ?: name_the_whole(&parser);
	array__sort(&patterns->list, by_need_and_line);
	free(text);
	return status;
}
