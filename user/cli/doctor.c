/* doctor [-p PID]: a line for each finding, with its remedy beneath. */
#include "cli/actions.h"

#include "doctor/doctor.h"

#define SUBJECT_WIDTH 12

static void print_finding(enum verdict verdict, const char *subject, const char *text, void *failed)
{
	static const char *const words[] = {
		[VERDICT_OK] = "ok",
		[VERDICT_WARNING] = "warn",
		[VERDICT_FAILURE] = "FAIL",
	};
	const char *remedy = verdict == VERDICT_OK ? NULL : strstr(text, "; ");

	printf("%-4s  %-*s %.*s\n", words[verdict], SUBJECT_WIDTH, subject,
	       (int)(remedy ? (size_t)(remedy - text) : strlen(text)), text);
	if (remedy)
		printf("%-4s  %-*s -> %s\n", "", SUBJECT_WIDTH, "", remedy + strlen("; "));
	fflush(stdout);
	*(bool *)failed |= verdict == VERDICT_FAILURE;
}

int action__doctor(const struct options *options)
{
	bool failed = false;
	const struct doctor doctor = { print_finding, &failed };

	doctor__examine_host(&doctor);
	array__for_each(pid, &options->pids) {
		putchar('\n');
		doctor__examine_process(&doctor, *pid);
	}
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
