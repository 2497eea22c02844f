#include "target/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRIPT_DEPTH_MAX 4

static bool is_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return false;
	errno = EACCES;
	return S_ISREG(status.st_mode) && !access(path, X_OK);
}

char *program__find(const char *command)
{
	const char *directory = getenv("PATH");
	char path[PATH_MAX];

	if (strchr(command, '/'))
		return is_executable(command) ? strdup(command) : NULL;
	for (directory = directory ? directory : "/bin:/usr/bin";; directory++) {
		const int length = (int)strcspn(directory, ":");

		snprintf(path, sizeof(path), "%.*s/%s", length ? length : 1,
			 length ? directory : ".", command);
		if (is_executable(path))
			return strdup(path);
		directory += length;
		if (!*directory)
			break;
	}
	errno = ENOENT;
	return NULL;
}

/* The program that a script's #! line runs in the end, or NULL. */
static char *script_interpreter(const char *path)
{
	FILE *script = fopen(path, "re");
	char line[256], *word, *rest;

	if (!script)
		return NULL;
	word = fgets(line, sizeof(line), script);
	fclose(script);
	if (!word || strncmp(line, "#!", 2) != 0)
		return NULL;
	word = strtok_r(line + 2, " \t\n", &rest);
	if (word && !strcmp(basename(word), "env")) {
		do
			word = strtok_r(NULL, " \t\n", &rest);
		while (word && (word[0] == '-' || strchr(word, '=')));
	}
	return word ? program__find(word) : NULL;
}

static struct binary *open_binary(const char *path)
{
	char real[PATH_MAX];

	return realpath(path, real) ? binary__open(open(real, O_RDONLY | O_CLOEXEC), real) : NULL;
}

/* Starts the program's own loader with --list, which runs none of the code that it loads. */
static FILE *start_listing(const struct binary *program, const char *extra, pid_t *pid)
{
	const Elf64_Phdr *segment = binary__segment(program, PT_INTERP);
	char loader[PATH_MAX] = "";
	char *const plain[] = { loader, "--list", program->path, NULL };
	char *const more[] = { loader, "--list", "--preload", (char *)extra, program->path, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], failed;

	if (!segment ||
	    !binary__read(program, segment->p_vaddr, loader,
			  MIN(segment->p_filesz, sizeof(loader) - 1)) ||
	    pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	failed = posix_spawn(pid, loader, &actions, NULL, extra ? more : plain, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (!failed)
		return fdopen(ends[0], "r");
	close(ends[0]);
	return NULL;
}

/* Those that it is linked to, or else only the one that goes by `extra`. */
static void visit_libraries(const struct binary *program, const char *extra,
			    void (*visit)(struct binary *binary, void *context), void *context)
{
	char line[PATH_MAX + 256];
	pid_t pid;
	FILE *listing = start_listing(program, extra, &pid);

	if (!listing)
		return;
	while (fgets(line, sizeof(line), listing)) { /* "\t[NAME => ]PATH (0xADDRESS)" */
		char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
		struct binary *library;

		if (!end ||
		    (extra && strncmp(line + strspn(line, "\t"), extra, strlen(extra)) != 0))
			continue;
		*end = '\0';
		library = open_binary(arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
		if (library)
			visit(library, context);
		binary__put(library);
	}
	fclose(listing);
	waitpid(pid, NULL, 0);
}

/* The file itself, or the interpreter of a script. */
static struct binary *open_program(const char *path)
{
	struct binary *program = open_binary(path);
	char *interpreter = NULL;

	for (int depth = 0; !program && path && depth < SCRIPT_DEPTH_MAX; depth++) {
		char *next = script_interpreter(path);

		free(interpreter);
		path = interpreter = next;
		program = path ? open_binary(path) : NULL;
	}
	free(interpreter);
	return program;
}

void program__for_each_file(const char *path, void (*visit)(struct binary *binary, void *context),
			    void *context)
{
	struct binary *program = open_program(path);

	if (!program)
		return;
	visit(program, context);
	visit_libraries(program, NULL, visit, context);
	binary__put(program);
}

static void keep_first(struct binary *binary, void *context)
{
	struct binary **kept = context;

	*kept = *kept ?: binary__get(binary);
}

struct binary *program__find_library(const char *path, const char *name)
{
	struct binary *program = open_program(path), *library = NULL;

	if (program)
		visit_libraries(program, name, keep_first, &library);
	binary__put(program);
	return library;
}
