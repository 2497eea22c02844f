/*
 * The readable form of an FX graph, like that of GraphModule.print_readable(): its code, with each
 * value's type and shape, and the line of the program that each operation came from. The module
 * keeps only the bare code, which has one line to a node. The rest is in each node's `meta`.
 */
#include "inspect/inspector.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/torch/shapes.h"

#define NODES_MAX (1 << 20)
#define NOTE_MAX 1024
#define FRAME_START "  File \""

struct annotator {
	struct inspector *inspector;
	struct map metas;	  /* of the nodes that are operations, by name */
	struct py_objects inputs; /* the metas of the graph's parameters, in order */
	char origin[NOTE_MAX];	  /* the last one that was printed */
	FILE *out;
};

/* The nodes are a ring, which has one empty node as its root. */
static void find_nodes(struct annotator *annotator, uint64_t module)
{
	const struct py_runtime *py = annotator->inspector->py;
	const uint64_t root = py_object__get(py, py_object__get(py, module, "_graph"), "_root");
	uint64_t node = py_object__value(py, root, "_next"), *slot;
	char name[PY_NAME_MAX], operation[32];

	for (size_t i = 0; node && node != root && i < NODES_MAX; i++) {
		const uint64_t meta = py_object__value(py, node, "meta");

		if (!inspector__may_go_on(annotator->inspector) ||
		    !py_str__read(py, py_object__value(py, node, "name"), name, sizeof(name)) ||
		    !py_str__read(py, py_object__value(py, node, "op"), operation,
				  sizeof(operation)))
			break;
		if (!strcmp(operation, "placeholder"))
			slot = array__add(&annotator->inputs);
		else
			slot = map__get(&annotator->metas, name, strlen(name))
				       ?: map__add(&annotator->metas, name, strlen(name),
						   sizeof(*slot));
		if (slot)
			*slot = meta;
		node = py_object__value(py, node, "_next");
	}
}

/* False if the node's value has no shape. */
static bool print_shape(const struct annotator *annotator, uint64_t meta)
{
	const struct py_runtime *py = annotator->inspector->py;
	const uint64_t value =
		py_dict__get(py, meta, "val") ?: py_dict__get(py, meta, "example_value");
	char shape[NOTE_MAX];

	return torch_shape__describe(py, value, shape, sizeof(shape)) &&
	       fprintf(annotator->out, ": \"%s\"", shape) > 0;
}

/* From the last frame of a traceback: its place on one line, and its code on the next. */
static void print_origin(struct annotator *annotator, uint64_t meta)
{
	const struct py_runtime *py = annotator->inspector->py;
	char *trace = py_str__copy(py, py_dict__get(py, meta, "stack_trace"));
	const char *file = trace ? strstr(trace, FRAME_START) : NULL, *next, *line, *function,
		   *code;
	char origin[NOTE_MAX] = "";

	while (file && (next = strstr(file, "\n" FRAME_START)))
		file = next + 1;
	line = file ? strstr(file, "\", line ") : NULL;
	function = line ? strstr(line, ", in ") : NULL;
	if (function) {
		file += strlen(FRAME_START);
		function += strlen(", in ");
		code = strchrnul(function, '\n');
		text__append(origin, sizeof(origin), "File: %.*s:%lu in %.*s", (int)(line - file),
			     file, strtoul(line + strlen("\", line "), NULL, 10),
			     (int)(code - function), function);
		code += strspn(code, "\n ");
		if (*code)
			text__append(origin, sizeof(origin), ", code: %.*s",
				     (int)strcspn(code, "\n"), code);
	}
	if (*origin && strcmp(origin, annotator->origin) != 0) {
		fprintf(annotator->out, "\n    # %s\n", origin);
		memcpy(annotator->origin, origin, sizeof(origin));
	}
	free(trace);
}

/* The length of a parameter, with its type and default. */
static size_t measure_parameter(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (depth || !strchr(",)", text[length])); length++)
		depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
	return length;
}

/* def forward(self, L_x_ : torch.Tensor, s77 : torch.SymInt): */
static void print_heading(const struct annotator *annotator, const char *line)
{
	const char *at = strchrnul(line, ',');

	fwrite(line, 1, at - line, annotator->out);
	array__for_each(meta, &annotator->inputs) {
		size_t length, name;

		if (!text__begins(at, ", ") || !inspector__may_go_on(annotator->inspector))
			break;
		at += strlen(", ");
		length = measure_parameter(at);
		name = strspn(at, NAME_CHARACTERS);
		fprintf(annotator->out, ", %.*s", (int)name, at);
		if (!name || !print_shape(annotator, *meta))
			fwrite(at + name, 1, length - name, annotator->out);
		at += length;
	}
	fprintf(annotator->out, "%s\n", at);
}

static void print_line(struct annotator *annotator, const char *line)
{
	const size_t indent = strspn(line, " "), length = strspn(line + indent, NAME_CHARACTERS);
	const char *rest = line + indent + length;
	const uint64_t *meta = map__get(&annotator->metas, line + indent, length);

	if (text__begins(line, "def ")) {
		print_heading(annotator, line);
	} else if (meta && text__begins(rest, " = ")) {
		print_origin(annotator, *meta);
		fwrite(line, 1, rest - line, annotator->out);
		print_shape(annotator, *meta);
		fprintf(annotator->out, "%s\n", rest);
	} else if (line[indent]) {
		fprintf(annotator->out, "%s\n", line);
	}
}

json_t *graph__readable(struct inspector *inspector, uint64_t module)
{
	struct annotator annotator = { inspector };
	char *code = py_str__copy(inspector->py, py_object__get(inspector->py, module, "_code"));
	char *text = NULL, *rest = code, *line;
	json_t *json = NULL;
	size_t size;

	annotator.out = code ? open_memstream(&text, &size) : NULL;
	if (annotator.out) {
		find_nodes(&annotator, module);
		while ((line = strsep(&rest, "\n")) && inspector__may_go_on(inspector) &&
		       ftell(annotator.out) < 4L * PY_TEXT_BYTES_MAX)
			print_line(&annotator, line);
		if (!fclose(annotator.out) && !line)
			json = inspector__lines(inspector, text);
	}
	map__clear(&annotator.metas, free);
	array__free(&annotator.inputs);
	free(text);
	free(code);
	return json;
}
