/* The command. */
#include <locale.h>
#include <malloc.h>

#include "cli/actions.h"
#include "cli/complain.h"
#include "cli/flags.h"

#define LARGE_BUFFER_BYTES (128 << 10)

int main(int argc, char **argv)
{
	struct execprof_error error;
	struct options options;
	int status = EXIT_SUCCESS;

	/* Else glibc raises it as large buffers are freed, and those then fragment its heap. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER_BYTES);
	setlocale(LC_CTYPE, "");
	if (options__parse(&options, argc, argv, &error))
		status = complain(&error);
	else if (options.action == ACTION_HELP)
		flags__print_help(stdout);
	else if (options.action == ACTION_VERSION)
		puts(PROGRAM " " EXECPROF_VERSION);
	else if (options.action == ACTION_DOCTOR)
		status = action__doctor(&options);
	else if (options.action == ACTION_INSPECT)
		status = action__inspect(&options);
	else
		status = options.files ? action__on_files(&options) : action__trace(&options);
	options__free(&options);
	return status;
}
