#include "inspect/inspector.h"

#include <string.h>

#include "base/clock.h"
#include "base/literals.h"
#include "base/text.h"

#define ESCAPED_BYTES 4 /* of one byte, at most */

bool inspector__may_go_on(struct inspector *inspector)
{
	inspector->cut |= clock__now() > inspector->deadline_ns;
	return !inspector->cut;
}

json_t *inspector__lines(struct inspector *inspector, const char *raw)
{
	const size_t length = raw ? strlen(raw) : 0, size = ESCAPED_BYTES * (length + 2);
	char *copy, *text, *end;
	json_t *json = NULL;

	inspector->cut |= length > inspector->room;
	if (!length || inspector->cut)
		return NULL;
	inspector->room -= length;
	copy = strdup(raw);
	end = text = copy ? malloc(size) : NULL;
	for (char *piece = copy; text && !json; piece++) {
		const size_t plain = strcspn(piece, "\n\t");
		const char separator = piece[plain];

		piece[plain] = '\0';
		text__escape(end, size - (end - text), piece);
		end += strlen(end);
		*end++ = separator;
		piece += plain;
		if (!separator)
			json = json_string(text) ?: json_null();
	}
	free(copy);
	free(text);
	return json;
}

json_t *inspector__hide_values(struct inspector *inspector, char *raw)
{
	if (raw && !inspector->strings)
		literals__hide(raw);
	return inspector__lines(inspector, raw);
}

static json_t *read_str(struct inspector *inspector, uint64_t str, bool hides_values)
{
	char *raw = inspector__may_go_on(inspector) ? py_str__copy(inspector->py, str) : NULL;
	json_t *json = hides_values ? inspector__hide_values(inspector, raw)
				    : inspector__lines(inspector, raw);

	free(raw);
	return json;
}

json_t *inspector__str(struct inspector *inspector, uint64_t str)
{
	return read_str(inspector, str, false);
}

json_t *inspector__without_values(struct inspector *inspector, uint64_t str)
{
	return read_str(inspector, str, true);
}

json_t *inspector__attribute(struct inspector *inspector, uint64_t object, const char *name)
{
	return inspector__str(inspector, py_object__value(inspector->py, object, name));
}

void json__put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value ?: json_null());
}

void json__add(json_t *array, json_t *value)
{
	if (value)
		json_array_append_new(array, value);
}
