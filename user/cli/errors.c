#include "cli/errors.h"

#include <limits.h>
#include <unistd.h>

#include "base/command_line.h"
#include "base/text.h"
#include "cli/options.h"
#include "target/program.h"

#define SUDO_REMEDY "run as root (sudo)" /* the words of each error that it would mend */
#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%"

static char **arguments, **command_arguments;

void errors__keep_arguments(char **argv, char **command)
{
	arguments = argv;
	command_arguments = command;
}

static bool is_printable(const char *word)
{
	const size_t size = strlen(word) + sizeof("...");
	char *escaped = malloc(size);
	bool same;

	if (!escaped)
		return false;
	text__escape(escaped, size, word);
	same = !strcmp(escaped, word);
	free(escaped);
	return same;
}

/* Prints a space, and the word as a shell needs it. */
static void print_quoted(const char *word)
{
	if (*word && *word != '=' && !word[strspn(word, PLAIN_IN_A_SHELL)]) {
		fprintf(stderr, " %s", word);
	} else if (is_printable(word)) {
		fputs(" '", stderr);
		for (; *word; word++)
			fputs(*word == '\'' ? "'\\''" : (char[]){ *word, '\0' }, stderr);
		fputc('\'', stderr);
	} else {
		fputs(" $'", stderr);
		for (; *word; word++)
			fprintf(stderr, strchr(PLAIN_IN_A_SHELL, *word) ? "%c" : "\\x%02x",
				(unsigned char)*word);
		fputc('\'', stderr);
	}
}

/* How many of the command's first words hold no value, as a report would show them. */
static size_t count_plain_words(char **command)
{
	char words[COMMAND_LINE_BYTES_MAX], joined[sizeof(words)] = "", shown[sizeof(words)];
	size_t count = 0, length = 0;

	for (; command[count] && length + strlen(command[count]) + 1 < sizeof(words); count++) {
		length = stpcpy(words + length, command[count]) + 1 - words;
		snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s%s",
			 count ? " " : "", command[count]);
		command_line__redact(shown, sizeof(shown), words, length);
		if (strcmp(shown, joined) != 0)
			break;
	}
	return count;
}

/*
 * sudo changes PATH, so the command gets its path too. Its arguments may hold secrets, so their
 * values go back only to the terminal that they were typed on, and never into a log.
 */
static void print_command(char **command)
{
	const size_t count = isatty(STDERR_FILENO) ? SIZE_MAX : count_plain_words(command);
	char *program = program__find(command[0]);
	size_t i = 0;

	for (; command[i] && i < count; i++)
		print_quoted(!i && program ? program : command[i]);
	if (command[i])
		fputs(" ...", stderr);
	free(program);
}

void print_sudo_line(void)
{
	char self[PATH_MAX] = "";

	if (!geteuid() || readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return;
	fputs("To run it as root:\n  sudo", stderr);
	print_quoted(self);
	for (char **word = arguments + !!*arguments; *word && word != command_arguments; word++)
		print_quoted(*word);
	if (command_arguments)
		print_command(command_arguments);
	fputc('\n', stderr);
}

int print_error(const struct execprof_error *error)
{
	fprintf(stderr, PROGRAM ": %s\n", error->message);
	if (error->usage)
		fputs("Try '" PROGRAM " --help'.\n", stderr);
	else if (strstr(error->message, SUDO_REMEDY))
		print_sudo_line();
	return error->usage ? STATUS_USAGE : EXIT_FAILURE;
}
