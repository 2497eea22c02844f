/* What a cache entry checks before it runs, and which checks have failed. */
#include "inspect/inspector.h"

#include <ctype.h>
#include <string.h>

#define NO_VALUE "global state"

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* Returns what follows the bracket that closes the one at `text`, or NULL. */
static const char *skip_index(const char *text)
{
	int depth = 0;

	for (char quote = '\0'; *text; text++) {
		if (*text == quote)
			quote = '\0';
		else if (!quote && (*text == '\'' || *text == '"'))
			quote = *text;
		else if (!quote && (*text == '[' || *text == ']'))
			depth += *text == '[' ? 1 : -1;
		if (!depth)
			return text + 1;
	}
	return NULL;
}

/* Returns what follows one attribute or index, or NULL. A method is part of the check. */
static const char *skip_step(const char *text)
{
	if (*text != '.')
		return *text == '[' ? skip_index(text) : NULL;
	while (is_name_character(*++text))
		continue;
	return *text == '(' || text[-1] == '.' ? NULL : text;
}

/* Finds the first local or global in a check, such as L['self'].weight, and sets its length. */
static const char *find_value(const char *check, size_t *length)
{
	for (const char *start = check; (start = strpbrk(start, "LG")); start++) {
		const char *end = start + 1, *further;

		if (*end != '[' || (start > check && is_name_character(start[-1])))
			continue;
		while ((further = skip_step(end)))
			end = further;
		*length = end - start;
		return start;
	}
	*length = strlen(NO_VALUE);
	return NO_VALUE;
}

/* `by_value` has the checks of each group in `groups`. */
static void add_check(json_t *groups, json_t *by_value, json_t *check)
{
	size_t length;
	const char *start = find_value(json_string_value(check) ?: "", &length);
	char *value = strndup(start, length);
	json_t *checks = json_object_get(by_value, value);

	if (value && !checks) {
		checks = json_array();
		json__add(groups, json_pack("{s:s, s:O}", "value", value, "checks", checks));
		json_object_set_new(by_value, value, checks);
	}
	json_array_append_new(json_object_get(by_value, value), check);
	free(value);
}

static json_t *describe_checks(struct inspector *inspector, uint64_t guard_manager)
{
	const struct py_runtime *py = inspector->py;
	struct py_objects parts =
		py_sequence__items(py, py_object__value(py, guard_manager, "code_parts"));
	json_t *groups = parts.count ? json_array() : NULL, *by_value = json_object(), *check;

	array__for_each(part, &parts) {
		if ((check = inspector__without_values(inspector, *part)))
			add_check(groups, by_value, check);
	}
	json_decref(by_value);
	array__free(&parts);
	return groups;
}

struct listing {
	struct inspector *inspector;
	json_t *list;
	const char *prefix;
};

static bool add_variable(const char *name, uint64_t value, void *context)
{
	const struct listing *listing = context;

	json__add(listing->list, variable__describe(listing->inspector, name, value));
	return inspector__may_go_on(listing->inspector);
}

/* Each reason begins with the id of the entry that it is about. */
static bool add_failures(uint64_t code, uint64_t list, void *context)
{
	const struct listing *listing = context;
	const struct py_runtime *py = listing->inspector->py;
	const size_t length = strlen(listing->prefix);
	struct py_objects reasons = py_sequence__items(py, list);
	char line[PY_NAME_MAX];

	array__for_each(reason, &reasons) {
		if (!py_str__read_beginning(py, *reason, line, sizeof(line)) ||
		    strncmp(line, listing->prefix, length) != 0)
			continue;
		line[strcspn(line, "\n")] = '\0';
		json__add(listing->list, inspector__hide_values(listing->inspector, line + length));
	}
	array__free(&reasons);
	return inspector__may_go_on(listing->inspector);
}

static json_t *list_if(bool whole, struct listing *listing)
{
	if (!whole)
		json_decref(listing->list);
	return whole ? listing->list : NULL;
}

void guards__describe(struct inspector *inspector, uint64_t guard_manager, const char *id,
		      json_t *out)
{
	const struct py_runtime *py = inspector->py;
	char prefix[64];
	struct listing failures = { inspector, json_array(), prefix };
	struct listing variables = { inspector };
	bool whole;

	snprintf(prefix, sizeof(prefix), "%s: ", id ?: "");
	json__put(out, "invalidated",
		  inspector__attribute(inspector, guard_manager, "invalidation_reason"));
	whole = id && py_dict__for_each_pair(py, inspector->failures, add_failures, &failures);
	json__put(out, "failed_guards", list_if(whole, &failures));
	if (inspector->brief)
		return;
	json__put(out, "guards", describe_checks(inspector, guard_manager));
	json__put(out, "guard_tree", guard_tree__describe(inspector, guard_manager));
	variables.list = json_array();
	whole = py_dict__for_each(py, py_object__value(py, guard_manager, "closure_vars"),
				  add_variable, &variables);
	json__put(out, "closure_variables", list_if(whole, &variables));
}
