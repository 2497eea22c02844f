/*
 * A benchmark that times its own functions, and reads the numbers. As root, once installed:
 *
 *	cc -O2 scope.c $(pkg-config --cflags --libs execprof) -o scope && ./scope
 */
#include <execprof.h>
#include <inttypes.h>
#include <unistd.h>

/* Weak, so that the compiler leaves it a function. */
__attribute__((weak)) int denoise(int step)
{
	return usleep(1000) + step;
}

static int show(const char *title, struct execprof_scope *scope, struct execprof_error *error)
{
	struct execprof_snapshot *stats = execprof_scope__snapshot(scope, error);
	const struct execprof_row *row;

	if (!stats)
		return -1;
	row = execprof_snapshot__find(stats, EXECPROF_METHODS, "denoise", NULL);
	printf("%s: %" PRIu64 " calls, %.1f ms\n", title, row->calls, (double)row->total_ns / 1e6);
	execprof_snapshot__free(stats);
	return 0;
}

int main(void)
{
	const struct execprof_options options = {
		.size = sizeof(options),
		.native = (const char *[]){ "denoise", NULL },
	};
	struct execprof_scope *all, *steady = NULL;
	struct execprof_error error;
	bool failed;

	all = execprof_scope__open(&options, EXECPROF_PRINT_REPORT, &error);
	if (all) {
		denoise(0); /* warm-up */
		steady = execprof_scope__open(NULL, 0, &error);
	}
	for (int step = 1; steady && step <= 20; step++)
		denoise(step);
	failed = !steady || show("steady", steady, &error) || show("all", all, &error);
	if (failed)
		fprintf(stderr, "scope: %s\n", error.message);
	execprof_scope__close(steady, NULL);
	execprof_scope__close(all, NULL);
	return failed;
}
