/* --list: the plan, a line for each row that it would give. */
#include "session/session.h"

#include <string.h>

#include "base/text.h"

struct line {
	const struct label *label;
	const char *place; /* its pipeline, module or file */
};

struct listing {
	ARRAY(struct line) lines;
};

static void add_line(struct listing *listing, const struct label *label, const char *place)
{
	struct line *line = array__add(&listing->lines);

	if (line)
		*line = (struct line){ label, place };
}

static bool add_label(void *value, void *listing)
{
	const struct label *label = value;

	if (label->kind == LABEL_MODULE)
		return true;
	array__for_each(origin, &label->origins)
		add_line(listing, label, *origin);
	for (const struct row *row = label->rows; row; row = row->next) {
		if (row->pipeline)
			add_line(listing, label, row->pipeline->name);
	}
	return true;
}

static int by_kind_and_place(const void *first, const void *second)
{
	const struct line *a = first, *b = second;
	int order = COMPARE(a->label->kind, b->label->kind);

	if (!order)
		order = strcmp(a->place, b->place);
	return order ? order : strcmp(a->label->name, b->label->name);
}

void execprof__list(struct execprof *session, FILE *out)
{
	static const char *const kinds[] = {
		[LABEL_COMPONENT] = "component",
		[LABEL_METHOD] = "method",
		[LABEL_DEVICE] = "cuda",
	};
	struct listing listing = { 0 };
	char place[STATS_NAME_MAX];

	map__filter(&session->collector.stats.labels, add_label, &listing);
	array__sort(&listing.lines, by_kind_and_place);
	array__for_each(line, &listing.lines) {
		text__escape(place, sizeof(place), line->place);
		fprintf(out, "%-9s  %-36s  %s\n", kinds[line->label->kind], line->label->name,
			place);
	}
	if (session->python.undeclared)
		fprintf(out, "%-9s  and more that the patterns match\n", "method");
	if (session->python.has_torch && session->python.demand.instances)
		fprintf(out, "%-9s  each nn.Module that runs; there are %zu\n", "module",
			session->python.modules_found);
	if (pytrace__is_sampled(&session->python))
		fprintf(out, "%-9s  each Python function, by sampling\n", "function");
	if (session->python.preset_wanted && !session->python.pipelines_found)
		fprintf(out, "%-9s  the stages of any %s pipeline, once one is built\n", "preset",
			session->python.stages.framework->name);
	if (session->python.compiler.dynamo.in_use)
		fprintf(out, "%-9s  each compile of torch.compile\n", "preset");
	runtimes__for_each(runtime, native__runtimes(session->native)) {
		if (runtime->later_rows)
			fprintf(out, "%-9s  %s\n", "preset", runtime->later_rows);
	}
	array__free(&listing.lines);
}
