#include "base/command_line.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

#define HIDDEN "..."
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define OTHERS_IN_NAMES "0123456789-_."
#define OPTION_NAME_MAX 64

struct redactor {
	char *out;
	size_t size;
	const char *next; /* the first argument that has not been taken */
	const char *end;
};

/* NULL after the last argument. */
static const char *peek(const struct redactor *redactor)
{
	return redactor->next < redactor->end ? redactor->next : NULL;
}

static const char *take(struct redactor *redactor)
{
	const char *word = peek(redactor);

	if (word)
		redactor->next += strlen(word) + 1;
	return word;
}

/* Adds the first `length` bytes of the word, and "..." if it has more. */
static void show(struct redactor *redactor, const char *word, size_t length)
{
	const size_t used = strlen(redactor->out);

	if (!length && text__ends(redactor->out, HIDDEN))
		return;
	snprintf(redactor->out + used, redactor->size - used, "%s%.*s%s", used ? " " : "",
		 (int)length, word, word[length] || !length ? HIDDEN : "");
}

/* Shows a program, script or module, up to where it turns into KEY=VALUE, a URL or USER:WORD@HOST.
 */
static void show_name(struct redactor *redactor, const char *word)
{
	const char *colon = strchr(word, ':');
	size_t length = strcspn(word, "=?\n");

	if (colon && (strstr(colon, "://") || strchr(colon, '@')))
		length = MIN(length, (size_t)(colon - word));
	show(redactor, word, length);
}

/* Python's own options end at the script, at -m MODULE, at -c CODE or at a lone dash. */
static void show_python_arguments(struct redactor *redactor)
{
	const char *word;

	while ((word = take(redactor)) && word[0] == '-' && word[1] && word[1] != '-') {
		const size_t flags = 1 + strspn(word + 1, "bBdEhiIOPqRsSuvVx");
		const char letter = word[flags]; /* of an option that takes a value, as in -um */
		const char *value;

		if (letter == 'm' && word[flags + 1]) {
			show_name(redactor, word);
			return;
		}
		show(redactor, word, flags + (letter != '\0'));
		value = letter && !word[flags + 1] ? take(redactor) : NULL;
		if (value && letter == 'm')
			show_name(redactor, value);
		else if (value)
			show(redactor, value, 0);
		if (letter && letter != 'W' && letter != 'X')
			return;
	}
	if (word && word[0] == '-')
		redactor->next = word;
	else if (word)
		show_name(redactor, word);
}

static bool is_shell(const char *program)
{
	return !strcmp(program, "sh") || !strcmp(program, "bash") || !strcmp(program, "dash") ||
	       !strcmp(program, "zsh");
}

static bool is_python(const char *program)
{
	const char *version = program + strlen("python");

	return text__begins(program, "python") && !version[strspn(version, "0123456789.dt")];
}

static bool takes_a_secret(const char *option)
{
	static const char *const endings[] = { "token",	 "key",	 "secret", "password",
					       "passwd", "pass", "auth",   "credentials" };
	const size_t length = strlen(option);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		const size_t ending = strlen(endings[i]);

		if (length >= ending && !strcasecmp(option + length - ending, endings[i]))
			return true;
	}
	return false;
}

/*
 * How many bytes of the word name an option, with the "=" if it has one; or 0 if it is no option.
 * Only the program knows whether the word after an option is that option's value. So there, a word
 * must have the plainest form, -x or --lower-case, to pass for an option.
 */
static size_t option_length(const char *word, bool may_be_value)
{
	const char *letters = may_be_value ? LOWER_CASE : LETTERS;
	size_t length;

	if (word[0] != '-')
		return 0;
	if (strspn(word + 1, LETTERS))
		return may_be_value && word[2] ? 0 : 2;
	if (word[1] != '-' || !strspn(word + 2, letters))
		return 0;
	length = strspn(word, may_be_value ? LOWER_CASE OTHERS_IN_NAMES : LETTERS OTHERS_IN_NAMES);
	if (length > OPTION_NAME_MAX || (word[length] && word[length] != '='))
		return 0;
	return length + (word[length] == '=');
}

static void show_options(struct redactor *redactor)
{
	const char *word, *open_option = NULL; /* the word before, if it may take this as a value */

	while ((word = take(redactor)) && strcmp(word, "--") != 0) {
		const bool is_secret = open_option && takes_a_secret(open_option);
		const size_t length = is_secret ? 0 : option_length(word, open_option);
		const bool has_value = strchr(word, '=') || text__ends(word, HIDDEN);

		show(redactor, word, length);
		open_option = word[0] == '-' && !has_value ? word : NULL;
	}
	if (word) /* no option follows "--" */
		show(redactor, word, 0);
}

void command_line__redact(char *out, size_t size, const char *arguments, size_t length)
{
	struct redactor redactor = { out, size, arguments, arguments + length };
	const char *program;

	while (redactor.end > arguments && !redactor.end[-1]) /* the padding after a title */
		redactor.end--;
	out[0] = '\0';
	program = take(&redactor);
	if (!program)
		return;
	show_name(&redactor, program);
	if (is_python(basename(program)))
		show_python_arguments(&redactor);
	else if (is_shell(basename(program)) && peek(&redactor) && *peek(&redactor) != '-')
		show_name(&redactor, take(&redactor));
	show_options(&redactor);
}

void command_line__redact_text(char *out, size_t size, const char *text)
{
	char arguments[COMMAND_LINE_BYTES_MAX];
	size_t length = 0;

	for (; *text && length < sizeof(arguments) - 1; text++) {
		if (!strchr(" \t\n", *text))
			arguments[length++] = *text;
		else if (length && arguments[length - 1])
			arguments[length++] = '\0';
	}
	arguments[length] = '\0';
	command_line__redact(out, size, arguments, length);
}
