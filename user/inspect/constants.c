#include "inspect/constants.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define TEXT_MAX 4096
#define NESTING_MAX 8
#define LITERAL_OBJECTS_MAX 65536
#define DOUBLE_DIGITS_MAX 17

struct writer {
	const struct py_runtime *py;
	bool all_strings;
	const struct map *literals;
	FILE *out;
};

/* Floats, complex numbers and slices have their members right after the object's head. */
static uint64_t member(const struct py_runtime *py, uint64_t object, int index)
{
	return py__field(py, object, py->layout->probe.object_size + index * sizeof(uint64_t));
}

uint64_t constant__slice_part(const struct py_runtime *py, uint64_t slice, int index)
{
	return member(py, slice, index);
}

static void write_int(FILE *out, __int128 value)
{
	char digits[48], *first = digits + sizeof(digits) - 1;

	if (value < 0)
		fputc('-', out);
	*first = '\0';
	do
		*--first = '0' + abs((int)(value % 10));
	while (value /= 10);
	fputs(first, out);
}

/* With the fewest digits that give the same number back. */
static void write_float(FILE *out, uint64_t bits)
{
	char text[40];
	double value;

	memcpy(&value, &bits, sizeof(value));
	if (!isfinite(value)) {
		fprintf(out, "float('%g')", value);
		return;
	}
	for (int digits = DOUBLE_DIGITS_MAX - 2; digits <= DOUBLE_DIGITS_MAX; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void write_byte(FILE *out, uint8_t byte)
{
	if (byte == '\n')
		fputs("\\n", out);
	else if (byte == '\\' || byte == '\'')
		fprintf(out, "\\%c", byte);
	else if (byte < ' ' || byte > '~')
		fprintf(out, "\\x%02x", byte);
	else
		fputc(byte, out);
}

/* Writes a character that takes several bytes of UTF-8, and returns how many. */
static size_t write_character(FILE *out, const char *text)
{
	char raw[5] = { text[0] }, shown[32];
	uint32_t code_point;
	size_t length = 1;

	for (; length < 4 && (text[length] & 0xc0) == 0x80; length++)
		raw[length] = text[length];
	code_point = raw[0] & 0x7f >> length;
	for (size_t i = 1; i < length; i++)
		code_point = code_point << 6 | (raw[i] & 0x3f);
	text__escape(shown, sizeof(shown), raw);
	if (strcmp(shown, raw) != 0)
		fprintf(out, "\\U%08x", code_point);
	else
		fputs(raw, out);
	return length;
}

static bool write_str(const struct writer *writer, uint64_t str)
{
	const struct py_runtime *py = writer->py;
	uint64_t left = py__field(py, str, py->layout->probe.str_length);
	char *text = left < TEXT_MAX ? py_str__copy(py, str) : NULL;

	if (left && !writer->all_strings &&
	    !(text && writer->literals && map__has_text(writer->literals, text))) {
		fputs("'...'", writer->out);
		free(text);
		return true;
	}
	fputc('\'', writer->out);
	for (const char *at = text; at && *at; left--) {
		if (*at & 0x80)
			at += write_character(writer->out, at);
		else
			write_byte(writer->out, *at++);
	}
	fputc('\'', writer->out);
	free(text);
	return !left; /* else it has a NUL, or could not be read */
}

static bool write_bytes(const struct writer *writer, uint64_t object)
{
	struct py_bytes copy;

	if (!writer->all_strings)
		return fputs("b'...'", writer->out) >= 0;
	if (!py_bytes__read(writer->py, object, &copy))
		return false;
	fputs("b'", writer->out);
	for (size_t i = 0; i < copy.size && i < TEXT_MAX; i++)
		write_byte(writer->out, copy.bytes[i]);
	fputc('\'', writer->out);
	free(copy.bytes);
	return true;
}

static bool write_scalar(const struct writer *writer, uint64_t object, const char *type)
{
	const struct py_runtime *py = writer->py;
	FILE *out = writer->out;
	__int128 number;

	if (!strcmp(type, "str"))
		return write_str(writer, object);
	if (!strcmp(type, "bytes"))
		return write_bytes(writer, object);
	if (!strcmp(type, "NoneType")) {
		fputs("None", out);
	} else if (!strcmp(type, "ellipsis")) {
		fputs("...", out);
	} else if (!strcmp(type, "bool") && py_int__read_signed(py, object, &number)) {
		fputs(number ? "True" : "False", out);
	} else if (!strcmp(type, "int") && py_int__read_signed(py, object, &number)) {
		write_int(out, number);
	} else if (!strcmp(type, "float")) {
		write_float(out, member(py, object, 0));
	} else if (!strcmp(type, "complex")) {
		fputs("complex(", out);
		write_float(out, member(py, object, 0));
		fputs(", ", out);
		write_float(out, member(py, object, 1));
		fputc(')', out);
	} else {
		return false;
	}
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static bool write_constant(const struct writer *writer, uint64_t object, int nesting)
{
	const struct py_runtime *py = writer->py;
	bool whole = true, is_slice;
	uint64_t count, item;
	char type[64];

	if (nesting == NESTING_MAX ||
	    !py_type__name(py, py__type_of(py, object), type, sizeof(type)))
		return false;
	is_slice = !strcmp(type, "slice");
	if (!is_slice && strcmp(type, "tuple") != 0)
		return write_scalar(writer, object, type) && ftell(writer->out) < TEXT_MAX;
	count = is_slice ? 3 : py__field(py, object, py->layout->probe.object_size);
	fputs(is_slice ? "slice(" : "(", writer->out);
	for (uint64_t i = 0; whole && i < count; i++) {
		item = is_slice ? member(py, object, i) : 0;
		fputs(i ? ", " : "", writer->out);
		whole = (is_slice || py_tuple__read(py, object, i, &item, 1)) &&
			write_constant(writer, item, nesting + 1);
	}
	fputs(count == 1 ? ",)" : ")", writer->out);
	return whole && ftell(writer->out) < TEXT_MAX;
}

char *constant__text(const struct inspector *inspector, uint64_t object, const struct map *literals)
{
	struct writer writer = { inspector->py, inspector->strings, literals };
	char *text = NULL;
	size_t size;
	bool whole;

	writer.out = open_memstream(&text, &size);
	if (!writer.out)
		return NULL;
	whole = write_constant(&writer, object, 0);
	if (!fclose(writer.out) && whole)
		return text;
	free(text);
	return NULL;
}

static void enqueue(struct py_objects *queue, uint64_t object)
{
	uint64_t *slot = queue->count < LITERAL_OBJECTS_MAX ? array__add(queue) : NULL;

	if (slot)
		*slot = object;
}

void constant__find_literals(struct inspector *inspector, uint64_t code, struct map *literals)
{
	const struct py_runtime *py = inspector->py;
	struct py_objects queue = { 0 }, items;
	char text[PY_NAME_MAX];

	enqueue(&queue, code);
	for (size_t next = 0; next < queue.count && inspector__may_go_on(inspector); next++) {
		const uint64_t object = queue.items[next];

		if (py__type_of(py, object) == py->code_type) {
			enqueue(&queue, py__field(py, object, py->layout->code_consts));
			enqueue(&queue, py__field(py, object, py->layout->probe.code_names));
			enqueue(&queue, py__field(py, object, py->layout->probe.code_name));
		} else if (py__is(py, object, PY_TYPE_TUPLE)) {
			items = py_sequence__items(py, object);
			array__for_each(item, &items)
				enqueue(&queue, *item);
			array__free(&items);
		} else if (py__is(py, object, PY_TYPE_STR) &&
			   py_str__read(py, object, text, sizeof(text))) {
			map__add_text(literals, text);
		}
	}
	array__free(&queue);
}
