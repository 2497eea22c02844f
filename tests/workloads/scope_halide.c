/*
 * Opens a scope on the process that it is given. Then it answers "PIPELINE FUNC" with what the
 * library has of each, and the whole report.
 */
#include <execprof.h>
#include <inttypes.h>
#include <stdlib.h>

static void print_figures(const struct execprof_halide *stats)
{
	if (stats && stats->has_memory_peak)
		printf("[%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 "], ",
		       stats->runs, stats->time_ns, stats->num_allocs, stats->memory_total,
		       stats->memory_peak);
	else
		printf("null, ");
}

int main(int argc, char **argv)
{
	const struct execprof_options options = { sizeof(options),
						  (pid_t)strtol(argv[1], NULL, 10) };
	struct execprof_error error;
	struct execprof_scope *scope = execprof_scope__open(&options, 0, &error);
	struct execprof_snapshot *stats;
	char pipeline[64], func[64], *report;

	if (!scope || puts("\"ready\"") < 0 || fflush(stdout) ||
	    scanf("%63s %63s", pipeline, func) != 2)
		return 1;
	stats = execprof_scope__snapshot(scope, &error);
	report = stats ? execprof_snapshot__format(stats, EXECPROF_JSON, EXECPROF_MS) : NULL;
	if (!report)
		return 1;
	putchar('[');
	print_figures(execprof_snapshot__halide_pipeline(stats, pipeline));
	print_figures(execprof_snapshot__halide_func(stats, func, pipeline));
	for (const char *at = report; *at; at++)
		putchar(*at == '\n' ? ' ' : *at);
	puts("]");
	free(report);
	execprof_snapshot__free(stats);
	return execprof_scope__close(scope, &error);
}
