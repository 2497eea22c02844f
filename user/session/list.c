/* --list: the plan, a line for each row that it would give. */
#include "session/session.h"

#include <string.h>

#include "base/text.h"

struct line {
	const struct label *label;
	const char *place; /* its pipeline, module or file */
};

static int by_kind_and_place(const void *first, const void *second)
{
	const struct line *a = first, *b = second;
	int order = COMPARE(a->label->kind, b->label->kind);

	if (!order)
		order = strcmp(a->place, b->place);
	return order ? order : strcmp(a->label->name, b->label->name);
}

static void list_labels(const struct stats *stats, FILE *out)
{
	static const char *const kinds[] = {
		[LABEL_COMPONENT] = "component",
		[LABEL_METHOD] = "method",
		[LABEL_DEVICE] = "cuda",
	};
	ARRAY(struct line) lines = { 0 };
	char place[STATS_NAME_MAX];

	map__for_each(const struct label, label, &stats->labels) {
		if (label->kind == LABEL_MODULE)
			continue;
		array__for_each(origin, &label->origins)
			array__push(&lines, (struct line){ label, *origin });
		for (const struct row *row = label->rows; row; row = row->next) {
			if (row->pipeline)
				array__push(&lines, (struct line){ label, row->pipeline->name });
		}
	}
	array__sort(&lines, by_kind_and_place);
	array__for_each(line, &lines) {
		text__escape(place, sizeof(place), line->place);
		fprintf(out, "%-9s  %-36s  %s\n", kinds[line->label->kind], line->label->name,
			place);
	}
	array__free(&lines);
}

void execprof__list(struct execprof *session, FILE *out)
{
	const struct tracee *tracee = session__lock(session);
	const struct pytrace *python = &tracee->python;
	char command[SNAPSHOT_TEXT_MAX];

	text__escape(command, sizeof(command), tracee->command);
	if (tracee->shared->several)
		fprintf(out, "%-9s  %-36d  %s\n", "process", tracee->process.pid, command);
	list_labels(&tracee->collector.stats, out);
	if (python->survey.undeclared)
		fprintf(out, "%-9s  and more that the patterns match\n", "method");
	if (python->has_torch && python->demand.instances)
		fprintf(out, "%-9s  each nn.Module that runs; there are %zu\n", "module",
			python->survey.modules);
	if (pytrace__is_sampled(python))
		fprintf(out, "%-9s  each Python function, by sampling\n", "function");
	if (python->preset_wanted && !python->survey.pipelines)
		fprintf(out, "%-9s  the stages of any %s pipeline, once one is built\n", "preset",
			python->stages.framework->name);
	if (python->compiler.dynamo.in_use)
		fprintf(out, "%-9s  each compile of torch.compile\n", "preset");
	runtimes__for_each(runtime, native__runtimes(tracee->native)) {
		if (runtime->later_rows)
			fprintf(out, "%-9s  %s\n", "preset", runtime->later_rows);
	}
	session__unlock(session);
}
