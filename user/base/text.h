/* Text that came from the target, made safe to show. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Copies `raw` as valid, printable UTF-8. Control characters, direction overrides and invalid
 * bytes become \xNN. What does not fit is cut and ends in "...". Escaping twice changes nothing.
 */
void text__escape(char *out, size_t size, const char *raw);
/* vsnprintf, then text__escape. */
__attribute__((format(printf, 3, 0))) void text__vformat(char *out, size_t size, const char *format,
							 va_list args);
/* The same, at the end of the text that is there. */
__attribute__((format(printf, 3, 4))) void text__append(char *out, size_t size, const char *format,
							...);
/* strcmp, with NULL before all else. */
int text__compare(const char *a, const char *b);
bool text__begins(const char *text, const char *start);
bool text__ends(const char *text, const char *end);
/* Writes a code point as UTF-8, and returns the number of bytes: at most 4. */
size_t text__encode(char *out, uint32_t code_point);
/* The columns that escaped text takes on a terminal. */
int text__width(const char *text);
/* How many bytes of escaped text fit in so many columns. */
size_t text__fit(const char *text, int columns);
/* Copies escaped text. If it is wider than `columns`, `mark` takes the place of what goes. */
void text__shorten(char *out, size_t size, const char *text, int columns, const char *mark,
		   bool keep_end);
