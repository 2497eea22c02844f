/* A compiled function as the program wrote it: its place, source and closure, or its graph break.
 */
#include "inspect/inspector.h"

#include <string.h>

#include "base/text.h"
#include "cpython/code.h"
#include "cpython/functions.h"
#include "cpython/heap.h"
#include "cpython/lines.h"
#include "inspect/constants.h"
#include "target/source.h"

#define RESUME_NAME "torch_dynamo_resume_in"
#define PROLOGUE_STEPS_MAX 16
#define CLOSURES_MAX 8 /* of one code object */

bool definition__is_resume(const struct py_runtime *py, uint64_t code)
{
	char name[PY_NAME_MAX];

	return py__type_of(py, code) == py->code_type &&
	       py_str__read_beginning(py, py__field(py, code, py->layout->probe.code_name), name,
				      sizeof(name)) &&
	       text__begins(name, RESUME_NAME);
}

json_t *variable__describe(struct inspector *inspector, const char *name, uint64_t value)
{
	char type[PY_NAME_MAX], *constant = constant__text(inspector, value, NULL);
	const bool known =
		py_type__name(inspector->py, py__type_of(inspector->py, value), type, sizeof(type));
	json_t *json = json_pack("{s:o?, s:o?, s:o*}", "name", inspector__lines(inspector, name),
				 "type", inspector__lines(inspector, known ? type : NULL), "value",
				 inspector__lines(inspector, constant));

	free(constant);
	return json;
}

/* --- Closures. A code object does not know its functions, so the heap is searched, once. --- */

struct closures {
	uint64_t functions[CLOSURES_MAX];
};

static void take_closure(uint64_t object, uint64_t type, void *context)
{
	struct inspector *inspector = context;
	const struct py_runtime *py = inspector->py;
	struct closures *closures;
	uint64_t code;

	if (type != py->function_type || !py__field(py, object, py->layout->probe.function_closure))
		return;
	code = py_function__code(py, object);
	closures = map__get_id(&inspector->closures, code)
			   ?: map__add_id(&inspector->closures, code, sizeof(*closures));
	for (size_t i = 0; closures && i < CLOSURES_MAX; i++) {
		if (!closures->functions[i] || closures->functions[i] == object) {
			closures->functions[i] = object;
			break;
		}
	}
}

static json_t *describe_closure(struct inspector *inspector, uint64_t function,
				const struct py_objects *names)
{
	struct py_objects values = py_function__closure(inspector->py, function);
	json_t *variables = json_array();
	char name[PY_NAME_MAX];

	for (size_t i = 0; i < names->count && i < values.count; i++) {
		if (inspector__may_go_on(inspector) &&
		    py_str__read(inspector->py, names->items[i], name, sizeof(name)))
			json__add(variables, variable__describe(inspector, name, values.items[i]));
	}
	array__free(&values);
	return variables;
}

static json_t *describe_closures(struct inspector *inspector, uint64_t code,
				 const struct py_objects *names)
{
	const struct closures *closures;
	json_t *all = json_array();

	if (names->count && !inspector->has_searched_heap) {
		inspector->has_searched_heap = true;
		py_heap__for_each(inspector->py, take_closure, inspector);
	}
	closures = map__get_id(&inspector->closures, code);
	for (size_t i = 0; closures && i < CLOSURES_MAX && closures->functions[i]; i++)
		json__add(all, describe_closure(inspector, closures->functions[i], names));
	return all;
}

/* --- Resume functions --- */

static bool stack_has_line(const struct py_runtime *py, uint64_t stack, const char *file,
			   uint32_t line)
{
	struct py_objects frames = py_sequence__items(py, stack);
	char other_file[PY_NAME_MAX];
	uint64_t other_line;
	bool found = false;

	array__for_each(frame, &frames) {
		found = found ||
			(py_int__read(py, py_object__value(py, *frame, "lineno"), &other_line) &&
			 other_line == line &&
			 py_str__read(py, py_object__value(py, *frame, "filename"), other_file,
				      sizeof(other_file)) &&
			 !strcmp(other_file, file));
	}
	array__free(&frames);
	return found;
}

/* The reasons for a graph break, or NULL. A resume function's first line is that of its break. */
static json_t *describe_breaks(struct inspector *inspector, const char *file, uint32_t line)
{
	const struct py_runtime *py = inspector->py;
	json_t *reasons = NULL, *known = json_object(), *reason;

	array__for_each(each, &inspector->breaks) {
		if (!inspector__may_go_on(inspector) ||
		    !stack_has_line(py, py_object__value(py, *each, "user_stack"), file, line) ||
		    !(reason = inspector__without_values(
			      inspector, py_object__value(inspector->py, *each, "reason"))))
			continue;
		if (!json_object_get(known, json_string_value(reason)))
			json_array_append(reasons = reasons ?: json_array(), reason);
		json_object_set_new(known, json_string_value(reason), reason);
	}
	json_decref(known);
	return reasons;
}

/*
 * A resume function is a prologue, which restores the stack and jumps, and then all of the original
 * function. Dropping the result of the call that broke the graph does not count as its first work.
 */
static uint32_t find_resume_line(struct inspector *inspector, uint64_t code)
{
	struct instructions all = instructions__read(inspector->py, &inspector->opcodes, code);
	uint32_t line = 0;
	size_t at = 0;

	while (at < all.count && !instruction__is(&all.items[at], "JUMP_FORWARD") &&
	       !instruction__is(&all.items[at], "JUMP_ABSOLUTE"))
		at++;
	for (int steps = 0; at < all.count && !line && steps < PROLOGUE_STEPS_MAX; steps++) {
		const struct instruction *next = &all.items[at++];

		if (instruction__is(next, "JUMP_FORWARD") || instruction__is(next, "JUMP_ABSOLUTE"))
			at = next->target;
		else if (!instruction__is(next, "POP_TOP") && !instruction__is(next, "NOT_TAKEN"))
			line = py_code__line(inspector->py, code, (int32_t)next->position);
	}
	instructions__free(&all);
	return line;
}

json_t *definition__describe(struct inspector *inspector, uint64_t code)
{
	const struct py_runtime *py = inspector->py;
	const bool is_resume = definition__is_resume(py, code);
	uint32_t line = py__int(py, code, py->layout->probe.code_first_line);
	struct py_objects free_names = py_code__free_names(py, code);
	json_t *out = json_object(), *variables = json_array();
	char file[PY_NAME_MAX], *source;
	struct py_function_name name;

	if (!py_code__file(py, code, file, sizeof(file)))
		file[0] = '\0';
	json__put(out, "name",
		  inspector__lines(inspector,
				   py_code__qualname(py, code, &name) ? name.qualname : NULL));
	json__put(out, "file", inspector__lines(inspector, file));
	json__put(out, "line", json_integer(line));
	if (is_resume) {
		json__put(out, "graph_breaks", describe_breaks(inspector, file, line));
		line = find_resume_line(inspector, code);
		json__put(out, "resume_line", line ? json_integer(line) : NULL);
	}
	source = source__read(py->process, file, line, py_code__last_line(py, code));
	json__put(out, "source", inspector__lines(inspector, source));
	free(source);
	array__for_each(variable, &free_names)
		json__add(variables, inspector__str(inspector, *variable));
	json__put(out, "free_variables", variables);
	if (!is_resume && !inspector->brief)
		json__put(out, "closures", describe_closures(inspector, code, &free_names));
	array__free(&free_names);
	return out;
}
