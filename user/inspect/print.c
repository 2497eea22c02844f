/* Prints inspect's document as an indented tree. */
#include "inspect/inspect.h"

#include <stdarg.h>
#include <string.h>

#include "base/array.h"

#define INDENT 2
#define UNAVAILABLE "unavailable"

/* Where the next line goes. */
struct indent {
	FILE *out;
	int depth;
};

static struct indent below(struct indent at)
{
	return (struct indent){ at.out, at.depth + 1 };
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: UNAVAILABLE;
}

/* A line break in the target's text cannot begin a line of the tree. */
__attribute__((format(printf, 2, 3))) static void print(struct indent at, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	for (char *end = text; end && (end = strchr(end, '\n'));)
		*end = ' ';
	fprintf(at.out, "%*s%s\n", INDENT * at.depth, "", text ?: UNAVAILABLE);
	free(text);
}

/* Text of several lines goes beneath its title. A member that is absent is left out. */
static void print_text(struct indent at, const char *title, const json_t *json)
{
	const char *text = json_string_value(json) ?: UNAVAILABLE;

	if (!json)
		return;
	if (!strchr(text, '\n')) {
		print(at, "%s: %s", title, text);
		return;
	}
	print(at, "%s", title);
	for (text += strspn(text, "\n"); text[strspn(text, " \n")];) {
		const size_t length = strcspn(text, "\n");

		print(below(at), "|%s%.*s", length ? " " : "", (int)length, text);
		text += length + (text[length] != '\0');
	}
}

static void print_texts(struct indent at, const char *title, const json_t *list)
{
	if (json_is_null(list))
		print_text(at, title, list);
	for (size_t i = 0; i < json_array_size(list); i++)
		print_text(at, title, json_array_get(list, i));
}

static void print_names(struct indent at, const char *title, const json_t *list)
{
	char *names = NULL;
	size_t size;
	FILE *line = open_memstream(&names, &size);

	for (size_t i = 0; line && i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);

		fprintf(line, "%s%s", i ? ", " : "",
			json_string_value(item) ?: text_of(item, "name"));
	}
	if (line && !fclose(line) && (size || json_is_null(list)))
		print(at, "%s: %s", title, size ? names : UNAVAILABLE);
	free(names);
}

static void print_members(struct indent at, const json_t *graph)
{
	static const char *const members[][2] = {
		{ "cache_key", "cache key" },
		{ "fx_graph_cache_key", "FX graph cache key" },
		{ "generated_path", "generated source in" },
		{ "cuda_graph_mode", "CUDA graph mode" },
		{ "fx_code", "FX graph" },
		{ "post_grad_graph", "post-grad graph" },
		{ "runnable_graph", "runnable graph" },
		{ "generated_source", "generated source" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		print_text(at, members[i][1], json_object_get(graph, members[i][0]));
}

static void print_graph(struct indent at, const json_t *graph)
{
	const json_t *subgraphs = json_object_get(graph, "subgraphs");

	print(at, "graph %s, backend %s", text_of(graph, "name"), text_of(graph, "backend"));
	print_members(below(at), graph);
	if (json_is_null(subgraphs))
		print_text(below(at), "subgraphs", subgraphs);
	for (size_t i = 0; i < json_array_size(subgraphs); i++) {
		const json_t *subgraph = json_array_get(subgraphs, i);

		print(below(at), "subgraph %s, %s", text_of(subgraph, "name"),
		      json_is_true(json_object_get(subgraph, "splitting")) ? "splitting"
									   : "compiled");
		print_members(below(below(at)), subgraph);
	}
}

static void print_guards(struct indent at, const json_t *groups)
{
	print(at, "guards%s", json_is_array(groups) ? "" : ": " UNAVAILABLE);
	for (size_t i = 0; i < json_array_size(groups); i++) {
		const json_t *group = json_array_get(groups, i);
		const json_t *checks = json_object_get(group, "checks");

		print(below(at), "%s", text_of(group, "value"));
		for (size_t j = 0; j < json_array_size(checks); j++)
			print(below(below(at)), "%s",
			      json_string_value(json_array_get(checks, j)) ?: UNAVAILABLE);
	}
}

static void print_entry(struct indent at, const json_t *entry)
{
	const json_t *graphs = json_object_get(entry, "graphs");
	const json_t *invalidated = json_object_get(entry, "invalidated");

	print(at, "entry %s", text_of(entry, "id"));
	at = below(at);
	print_texts(at, "failed guard", json_object_get(entry, "failed_guards"));
	if (json_is_string(invalidated)) {
		print_text(at, "invalidated", invalidated);
		return;
	}
	print_guards(at, json_object_get(entry, "guards"));
	print_names(at, "closure variables", json_object_get(entry, "closure_variables"));
	for (size_t i = 0; i < json_array_size(graphs); i++)
		print_graph(at, json_array_get(graphs, i));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the document */
static void print_function(struct indent at, const json_t *function)
{
	const json_t *entries = json_object_get(function, "entries");
	const json_t *resumes = json_object_get(function, "resumes");

	print(at, "%s %s, %s:%lld", at.depth ? "resume" : "function", text_of(function, "name"),
	      text_of(function, "file"), json_integer_value(json_object_get(function, "line")));
	at = below(at);
	print_text(at, "source", json_object_get(function, "source"));
	print_texts(at, "graph break", json_object_get(function, "graph_breaks"));
	print_names(at, "free variables", json_object_get(function, "free_variables"));
	for (size_t i = 0; i < json_array_size(entries); i++)
		print_entry(at, json_array_get(entries, i));
	for (size_t i = 0; i < json_array_size(resumes); i++)
		print_function(at, json_array_get(resumes, i));
}

void inspect__print(const json_t *document, FILE *out)
{
	const json_t *target = json_object_get(document, "target");
	const json_t *functions = json_object_get(document, "functions");
	const struct indent top = { out, 0 };

	print(top, "Process %lld: %s", json_integer_value(json_object_get(target, "pid")),
	      text_of(target, "command"));
	print(top, "Python %s, PyTorch %s", text_of(target, "python"), text_of(target, "torch"));
	for (size_t i = 0; i < json_array_size(functions); i++) {
		fputc('\n', out);
		print_function(top, json_array_get(functions, i));
	}
	print_texts(top, "Note", json_object_get(document, "notes"));
}
