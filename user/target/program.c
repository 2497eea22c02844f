#include "target/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text_file.h"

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
	char line[256], *word, *rest;

	if (!text_file__first_line(path, line, sizeof(line)) || strncmp(line, "#!", 2) != 0)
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
static int start_listing(struct tool *tool, const struct program *program,
			 const struct binary *file, const char *extra)
{
	const Elf64_Phdr *segment = binary__segment(file, PT_INTERP);
	char loader[PATH_MAX] = "";
	char *const plain[] = { loader, "--list", file->path, NULL };
	char *const more[] = { loader, "--list", "--preload", (char *)extra, file->path, NULL };

	if (!segment || !binary__read(file, segment->p_vaddr, loader,
				      MIN(segment->p_filesz, sizeof(loader) - 1)))
		return -1;
	return tool__start(tool, extra ? more : plain, &program->user);
}

/* Visits the libraries that the program is linked to, or else only the one named `extra`. */
static void visit_libraries(const struct program *program, const struct binary *file,
			    const char *extra, void (*visit)(struct binary *binary, void *context),
			    void *context)
{
	char line[PATH_MAX + 256];
	struct tool listing;

	if (start_listing(&listing, program, file, extra))
		return;
	while (fgets(line, sizeof(line), listing.output)) { /* "\t[NAME => ]PATH (0xADDRESS)" */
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
	tool__finish(&listing);
}

/* The file itself, or the interpreter of a script. */
static struct binary *open_program(const char *path, int depth) /* NOLINT(misc-no-recursion) */
{
	struct binary *program = open_binary(path);
	char *interpreter = program || depth == SCRIPT_DEPTH_MAX ? NULL : script_interpreter(path);

	if (interpreter)
		program = open_program(interpreter, depth + 1);
	free(interpreter);
	return program;
}

void program__for_each_file(const struct program *program,
			    void (*visit)(struct binary *binary, void *context), void *context)
{
	struct binary *file = open_program(program->path, 0);

	if (!file)
		return;
	visit(file, context);
	visit_libraries(program, file, NULL, visit, context);
	binary__put(file);
}

static void keep_first(struct binary *binary, void *context)
{
	struct binary **kept = context;

	*kept = *kept ?: binary__get(binary);
}

struct binary *program__find_library(const struct program *program, const char *name)
{
	struct binary *file = open_program(program->path, 0), *library = NULL;

	if (file)
		visit_libraries(program, file, name, keep_first, &library);
	binary__put(file);
	return library;
}
