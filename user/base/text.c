#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS "..."

/* Returns the length of the UTF-8 sequence at `text`, or 0 if it is not one. */
static size_t decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7f >> length);

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*code_point = value;
	return length;
}

static bool is_printable(uint32_t c)
{
	const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	const bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return !control && !reorders;
}

void text__escape(char *out, size_t size, const char *raw)
{
	size_t used = 0, cut = 0;

	while (*raw) {
		uint32_t code_point;
		size_t length = decode(raw, &code_point), needed = length;
		const char *piece = raw;
		char escaped[sizeof("\\xNN")];

		if (!length || !is_printable(code_point)) {
			needed = snprintf(escaped, sizeof(escaped), "\\x%02x", (unsigned char)*raw);
			piece = escaped;
			length = 1;
		}
		if (used + needed >= size) {
			snprintf(out + cut, size - cut, ELLIPSIS);
			return;
		}
		memcpy(out + used, piece, needed);
		used += needed;
		raw += length;
		if (used + sizeof(ELLIPSIS) <= size)
			cut = used;
	}
	out[used] = '\0';
}

void text__vformat(char *out, size_t size, const char *format, va_list args)
{
	char raw[2048];

	vsnprintf(raw, sizeof(raw), format, args); /* NOLINT(clang-analyzer-valist.*) */
	text__escape(out, size, raw);
}

void text__append(char *out, size_t size, const char *format, ...)
{
	const size_t length = strlen(out);
	va_list args;

	va_start(args, format);
	if (size - length > sizeof(ELLIPSIS))
		text__vformat(out + length, size - length, format, args);
	va_end(args);
}

int text__compare(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !!a - !!b;
}

size_t text__encode(char *out, uint32_t code_point)
{
	static const unsigned char lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t length = code_point < 0x80      ? 1
			: code_point < 0x800   ? 2
			: code_point < 0x10000 ? 3
					       : 4;

	for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
		out[i] = (char)(0x80 | (code_point & 0x3f));
	out[0] = (char)(lead[length] | code_point);
	return length;
}

/* Advances over at most `limit` columns. Returns the bytes passed, and sets the columns. */
static size_t measure(const char *text, int limit, int *columns)
{
	size_t used = 0;

	for (*columns = 0; text[used];) {
		uint32_t code_point;
		size_t length = decode(text + used, &code_point);
		int width = wcwidth((wchar_t)code_point);

		if (width < 0) /* the locale does not know it */
			width = 1;
		if (width > limit - *columns)
			break;
		*columns += width;
		used += length ? length : 1;
	}
	return used;
}

int text__width(const char *text)
{
	int columns;

	measure(text, INT_MAX, &columns);
	return columns;
}

size_t text__fit(const char *text, int columns)
{
	int taken;

	return measure(text, columns, &taken);
}

/* Adds as many whole characters of the first `length` bytes as there is room for. */
static size_t add_piece(char *out, size_t size, size_t used, const char *piece, size_t length)
{
	if (length >= size - used) {
		length = size - used - 1;
		while (length && (piece[length] & 0xc0) == 0x80)
			length--;
	}
	memcpy(out + used, piece, length);
	out[used + length] = '\0';
	return used + length;
}

void text__shorten(char *out, size_t size, const char *text, int columns, const char *mark,
		   bool keep_end)
{
	const int width = text__width(text), room = columns - text__width(mark);
	int head_width, passed;
	size_t head, tail, used;

	if (width <= columns || room < 2) {
		add_piece(out, size, 0, text, text__fit(text, columns));
		return;
	}
	head = measure(text, keep_end ? room / 3 : room, &head_width);
	tail = measure(text, width - (room - head_width), &passed);
	if (passed < width - (room - head_width)) /* half of a wide character */
		tail = text__fit(text, passed + 2);
	used = add_piece(out, size, 0, text, head);
	used = add_piece(out, size, used, mark, strlen(mark));
	add_piece(out, size, used, text + tail, keep_end ? strlen(text + tail) : 0);
}

bool text__begins(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

bool text__ends(const char *text, const char *end)
{
	const size_t length = strlen(text), end_length = strlen(end);

	return length >= end_length && !strcmp(text + length - end_length, end);
}
