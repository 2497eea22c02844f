/* The command's entry point. */
#include <errno.h>
#include <locale.h>
#include <malloc.h>

#include "attach/kernel.h"
#include "cli/actions.h"
#include "cli/flags.h"
#include "cli/output_file.h"
#include "doctor/doctor.h"

#define LARGE_BUFFER_BYTES (128 << 10)

static bool prints_directly(const struct options *options)
{
	return options->action == ACTION_HELP || options->action == ACTION_VERSION ||
	       options->action == ACTION_DOCTOR || options->action == ACTION_LIST;
}

static int run_doctor(const struct options *options)
{
	bool failed = false;
	const struct doctor doctor = { stdout, &failed };

	doctor__examine_host(&doctor);
	array__for_each(pid, &options->pids) {
		putchar('\n');
		doctor__examine_process(&doctor, *pid);
	}
	fflush(stdout);
	if (kernel__check_privileges(&(struct execprof_error){ 0 }))
		print_sudo_line();
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct execprof_error error;
	struct options options;
	int status = EXIT_SUCCESS;
	bool invalid;

	/* Unless it is set, glibc raises the threshold, and large buffers fragment the heap. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER_BYTES);
	setlocale(LC_CTYPE, "");
	invalid = options__parse(&options, argc, argv, &error);
	errors__keep_arguments(argv, options.command);
	if (invalid)
		status = print_error(&error);
	else if (options.action == ACTION_HELP)
		flags__print_help(stdout);
	else if (options.action == ACTION_VERSION)
		puts(PROGRAM " " EXECPROF_VERSION);
	else if (options.action == ACTION_DOCTOR)
		status = run_doctor(&options);
	else if (options.action == ACTION_INSPECT)
		status = action__inspect(&options);
	else if (options.action == ACTION_PICK)
		status = action__pick(&options);
	else
		status = options.files ? action__on_files(&options) : action__trace(&options);
	/* The other actions check their own output. */
	if (prints_directly(&options) && (fflush(stdout) || ferror(stdout)) && errno != EPIPE &&
	    output_file__fail(NULL, "", &error))
		status = print_error(&error);
	options__free(&options);
	return status;
}
