#include "base/literals.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define DOTS_MAX 3

/* After one of these, the rest of a line is about values. */
static bool begins_values(const char *text)
{
	static const char *const signs[] = {
		"== ", "!= ", " in ", "(str: ", "(bytes: ", "Variable("
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (text__begins(text, signs[i]))
			return true;
	}
	return false;
}

/* Whether the text so far ends in L[ or G[, so that a variable's name comes next. */
static bool awaits_name(const char *start, const char *end)
{
	return end - start >= 2 && end[-1] == '[' && (end[-2] == 'L' || end[-2] == 'G');
}

/* The closing quote, or the end of a line that was cut. */
static const char *find_closing(const char *opening)
{
	const char *at = opening + 1;

	while (*at && *at != '\n' && *at != *opening)
		at += *at == '\\' && at[1] ? 2 : 1;
	return at;
}

/* As opposed to the b of b'bytes'. */
static bool is_apostrophe(const char *start, const char *quote)
{
	return quote > start && isalpha((unsigned char)quote[-1]) && quote[-1] != 'b';
}

/* As opposed to a dict's key that is the program's data. */
static bool is_name(const char *text, size_t length)
{
	while (length && (isalnum((unsigned char)*text) || *text == '_' || *text == '.')) {
		text++;
		length--;
	}
	return !length;
}

void literals__hide(char *text)
{
	bool in_values = false;
	char *to = text;
	int brackets = 0;

	for (const char *from = text; *from;) {
		const char quote = *from;
		size_t length;

		in_values = *from != '\n' && (in_values || begins_values(from));
		brackets = *from == '\n' ? 0
					 : brackets + !!strchr("[(", *from) - !!strchr("])", *from);
		*to++ = *from++;
		if ((!in_values && brackets <= 0) || (quote != '\'' && quote != '"') ||
		    is_apostrophe(text, to - 1))
			continue;
		length = find_closing(from - 1) - from;
		if (awaits_name(text, to - 1) || (!in_values && is_name(from, length)))
			to = (char *)memmove(to, from, length) + length;
		else
			for (size_t i = 0; i < length && i < DOTS_MAX; i++)
				*to++ = '.';
		from += length;
		if (*from == quote)
			*to++ = *from++;
	}
	*to = '\0';
}
