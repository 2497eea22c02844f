/* Prints inspect's document: a summary of each function, and then all of it as an indented tree. */
#include "inspect/inspect.h"

#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "inspect/summary.h"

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

/* Each item is a name, or a variable with its value or else its type. */
static void print_variables(struct indent at, const char *title, const json_t *list)
{
	char *names = NULL;
	size_t size;
	FILE *line = open_memstream(&names, &size);

	for (size_t i = 0; line && i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const char *value = json_string_value(json_object_get(item, "value"));
		const char *comma = ftell(line) ? ", " : "";

		if (json_is_string(item))
			fprintf(line, "%s%s", comma, json_string_value(item));
		else if (value)
			fprintf(line, "%s%s = %s", comma, text_of(item, "name"), value);
		else
			fprintf(line, "%s%s: %s", comma, text_of(item, "name"),
				text_of(item, "type"));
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
		{ "readable", "FX graph" },
		{ "split_graph", "split graph" },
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

/* Guards in a row that have one cause get it once, after the last of them. */
static void print_checks(struct indent at, const json_t *guards)
{
	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *guard = json_array_get(guards, i),
			     *next = json_array_get(guards, i + 1);
		const json_t *place = json_object_get(guard, "place");
		const char *code = json_string_value(json_object_get(guard, "code"));

		print(at, "%s: %s", text_of(guard, "kind"), text_of(guard, "check"));
		if (json_is_string(place) && !json_equal(place, json_object_get(next, "place")))
			print(below(at), "from %s%s%s", json_string_value(place), code ? ": " : "",
			      code ?: "");
	}
}

/* A value that has no guards of its own gets no line. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the document */
static void print_guard_node(struct indent at, const json_t *node, bool is_root)
{
	const json_t *guards = json_object_get(node, "guards");
	const json_t *children = json_object_get(node, "children");

	if (is_root || json_array_size(guards)) {
		print(at, "%s", is_root ? "guards" : text_of(node, "value"));
		at = below(at);
	}
	print_checks(at, guards);
	for (size_t i = 0; i < json_array_size(children); i++)
		print_guard_node(at, json_array_get(children, i), false);
}

/* For when the tree cannot be read. */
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
	print_text(at, "decompiled", json_object_get(entry, "decompiled"));
	if (json_is_object(json_object_get(entry, "guard_tree")))
		print_guard_node(at, json_object_get(entry, "guard_tree"), true);
	else
		print_guards(at, json_object_get(entry, "guards"));
	for (size_t i = 0; i < json_array_size(graphs); i++)
		print_graph(at, json_array_get(graphs, i));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the document */
static void print_function(struct indent at, const json_t *function)
{
	const json_t *entries = json_object_get(function, "entries");
	const json_t *resumes = json_object_get(function, "resumes");
	const json_t *closures = json_object_get(function, "closures");
	const json_t *resume_line = json_object_get(function, "resume_line");
	char title[64] = "source";

	print(at, "%s %s, %s:%lld", resume_line ? "resume" : "function", text_of(function, "name"),
	      text_of(function, "file"), json_integer_value(json_object_get(function, "line")));
	at = below(at);
	if (json_is_string(json_object_get(function, "called_as")))
		print_text(at, "called as", json_object_get(function, "called_as"));
	print_texts(at, "graph break", json_object_get(function, "graph_breaks"));
	if (json_is_integer(resume_line))
		snprintf(title, sizeof(title), "source from line %lld",
			 json_integer_value(resume_line));
	print_text(at, title, json_object_get(function, "source"));
	if (!json_array_size(closures))
		print_variables(at, "free variables", json_object_get(function, "free_variables"));
	for (size_t i = 0; i < json_array_size(closures); i++)
		print_variables(at, "closure", json_array_get(closures, i));
	for (size_t i = 0; i < json_array_size(entries); i++)
		print_entry(at, json_array_get(entries, i));
	for (size_t i = 0; i < json_array_size(resumes); i++)
		print_function(at, json_array_get(resumes, i));
}

void inspect__print(const json_t *document, bool brief, FILE *out)
{
	const json_t *target = json_object_get(document, "target");
	const json_t *functions = json_object_get(document, "functions");
	const struct indent top = { out, 0 };

	print(top, "Process %lld: %s", json_integer_value(json_object_get(target, "pid")),
	      text_of(target, "command"));
	print(top, "Python %s, PyTorch %s", text_of(target, "python"), text_of(target, "torch"));
	for (size_t i = 0; i < json_array_size(functions); i++) {
		fputc('\n', out);
		summary__print(json_array_get(functions, i), out);
	}
	for (size_t i = 0; !brief && i < json_array_size(functions); i++) {
		fputc('\n', out);
		print_function(top, json_array_get(functions, i));
	}
	if (brief && json_array_size(functions))
		fputs("\nAdd a function's name to see its code, guards and graphs, or '*' for all.\n",
		      out);
	print_texts(top, "Note", json_object_get(document, "notes"));
}
