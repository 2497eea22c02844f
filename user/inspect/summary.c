#include "inspect/summary.h"

#include <string.h>

#include "base/text.h"

#define REASONS_MAX 3
#define LINE_MAX_BYTES 240

struct summary {
	size_t entries, graphs, recompiles, invalidated;
	/* Each has a count for each line of text, in the order of first sight. */
	json_t *backends, *breaks, *reasons;
};

static const char *text_of(const json_t *json, const char *otherwise)
{
	return json_string_value(json) ?: otherwise;
}

/* Counts the first line of `text`, without the comment in which Dynamo says where a guard is from.
 */
static void count(json_t *counts, const char *prefix, const char *text)
{
	const char *end = strchrnul(text, '\n'), *comment = strstr(text, "  # ");
	char line[LINE_MAX_BYTES] = "";

	if (comment && comment < end)
		end = comment;
	while (end > text && end[-1] == ' ')
		end--;
	text__append(line, sizeof(line), "%s%.*s", prefix, (int)(end - text), text);
	json_object_set_new(counts, line,
			    json_integer(json_integer_value(json_object_get(counts, line)) + 1));
}

/* An entry was compiled because the first failure of the one before it happened. */
static void add_entry(struct summary *summary, const json_t *entry, const json_t *earlier)
{
	const json_t *graphs = json_object_get(entry, "graphs");
	const json_t *failure = json_array_get(json_object_get(earlier, "failed_guards"), 0);

	summary->entries++;
	summary->invalidated += json_is_string(json_object_get(entry, "invalidated"));
	summary->graphs += json_array_size(graphs);
	for (size_t i = 0; i < json_array_size(graphs); i++)
		count(summary->backends, "",
		      text_of(json_object_get(json_array_get(graphs, i), "backend"), "unknown"));
	if (!earlier)
		return;
	summary->recompiles++;
	count(summary->reasons, "", text_of(failure, "the reason is unavailable"));
}

/* Dynamo's record of the commonest break has only the name of the function that found it. */
static const char *explain_break(const char *reason)
{
	return text__begins(reason, "generic_jump Tensor") ? "a branch on a tensor's value"
							   : reason;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the document */
static void add_function(struct summary *summary, const json_t *function)
{
	const json_t *entries = json_object_get(function, "entries");
	const json_t *resumes = json_object_get(function, "resumes");

	for (size_t i = 0; i < json_array_size(entries); i++)
		add_entry(summary, json_array_get(entries, i),
			  i ? json_array_get(entries, i - 1) : NULL);
	for (size_t i = 0; i < json_array_size(resumes); i++) {
		const json_t *resume = json_array_get(resumes, i);
		const json_t *reasons = json_object_get(resume, "graph_breaks");
		char place[48];

		snprintf(place, sizeof(place),
			 "line %lld: ", json_integer_value(json_object_get(resume, "line")));
		if (!json_array_size(reasons))
			count(summary->breaks, place, "the reason is unavailable");
		for (size_t j = 0; j < json_array_size(reasons); j++)
			count(summary->breaks, place,
			      explain_break(text_of(json_array_get(reasons, j), "")));
		add_function(summary, resume);
	}
}

static void print_count(FILE *out, const char *before, size_t number, const char *one,
			const char *many)
{
	fprintf(out, "%s%zu %s", before, number, number == 1 ? one : many);
}

static void print_reasons(FILE *out, const char *title, json_t *counts, bool with_counts)
{
	size_t printed = 0;
	const char *line;
	json_t *times;

	json_object_foreach(counts, line, times)
	{
		if (printed++ == REASONS_MAX)
			break;
		fprintf(out, "  %s %s", title, line);
		if (with_counts && json_integer_value(times) > 1)
			fprintf(out, " (%lld times)", json_integer_value(times));
		fputc('\n', out);
	}
	if (json_object_size(counts) > REASONS_MAX)
		fprintf(out, "  and %zu more\n", json_object_size(counts) - REASONS_MAX);
}

void summary__print(const json_t *function, FILE *out)
{
	struct summary summary = { .backends = json_object(),
				   .breaks = json_object(),
				   .reasons = json_object() };
	char name[LINE_MAX_BYTES], file[4 * LINE_MAX_BYTES];
	const char *backend, *before = "; backend ";
	json_t *times;

	add_function(&summary, function);
	text__escape(name, sizeof(name), text_of(json_object_get(function, "name"), "unavailable"));
	text__escape(file, sizeof(file), text_of(json_object_get(function, "file"), "unavailable"));
	fprintf(out, "%s, %s:%lld\n", name, file,
		json_integer_value(json_object_get(function, "line")));
	print_count(out, "  ", summary.entries, "entry", "entries");
	if (summary.invalidated)
		fprintf(out, " (%zu invalidated)", summary.invalidated);
	print_count(out, ", ", summary.graphs, "graph", "graphs");
	print_count(out, ", ", json_object_size(summary.breaks), "graph break", "graph breaks");
	print_count(out, ", ", summary.recompiles, "recompile", "recompiles");
	json_object_foreach(summary.backends, backend, times)
	{
		fprintf(out, "%s%s", before, backend);
		before = ", ";
	}
	fputc('\n', out);
	print_reasons(out, "break at", summary.breaks, false);
	print_reasons(out, "recompile:", summary.reasons, true);
	json_decref(summary.backends);
	json_decref(summary.breaks);
	json_decref(summary.reasons);
}
