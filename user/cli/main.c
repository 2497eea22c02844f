/* The command. */
#include <locale.h>

#include "cli/actions.h"
#include "cli/complain.h"
#include "cli/flags.h"

int main(int argc, char **argv)
{
	struct execprof_error error;
	struct options options;
	int status = EXIT_SUCCESS;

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
