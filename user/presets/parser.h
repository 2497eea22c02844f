/* The parser has two halves: preset.c reads the lines, and rules.c makes the rules. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "presets/preset.h"

#define SPACES " \t\f\v"

static const char *const pattern_roles[] = {
	[PATTERN_METHOD] = "method",
	[PATTERN_COMPONENT] = "component",
	[PATTERN_WHOLE] = "whole",
};

struct parser {
	struct preset *preset;
	const char *path;
	size_t line;
	/* What the latest stage's line has made, or NULL. */
	struct rule *rule;
	struct pattern *pattern;
	struct execprof_error *error;
};

#define refuse(parser, format, ...)                                                                \
	error__usage((parser)->error, "%s:%zu: " format, (parser)->path, (parser)->line,           \
		     ##__VA_ARGS__)

/* In place. Returns whether anything is left; of NULL, all is. */
static inline bool trim(char *text)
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

static inline const char *take_word(char **rest)
{
	char *word = *rest + strspn(*rest, SPACES);

	*rest = word + strcspn(word, SPACES);
	if (**rest)
		*(*rest)++ = '\0';
	return word;
}

/* Each of these returns 0, or else sets the error. */
int parser__label(const struct parser *parser, const char *label, bool is_allowed,
		  const struct argument **namer);
int parser__rule(struct parser *parser, enum pattern_role role, bool is_indirect, char *text);
int parser__class_rule(struct parser *parser, enum pattern_role role, char *text, bool is_token);
int parser__token(struct parser *parser, char *rest);
int parser__size(struct parser *parser, char *rest);
int parser__reply(struct parser *parser, enum rule_kind kind, char *rest);
int parser__id(struct parser *parser, char *rest);
int parser__then(struct parser *parser, char *rest);
/* Adds the rules that go without saying, once all lines are read. */
int parser__complete_rules(struct parser *parser);
