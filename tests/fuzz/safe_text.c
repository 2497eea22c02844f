/* The part of fuzz.h that judges text, with the C library's decoder. */
#include "fuzz.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

__attribute__((constructor)) static void choose_utf8(void)
{
	require(setlocale(LC_CTYPE, "C.UTF-8"));
}

/* Every byte of every report passes here, and none of its branches is worth steering by. */
__attribute__((no_sanitize("coverage"))) bool text__is_safe(const char *text, bool has_lines)
{
	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		wchar_t c = (unsigned char)*text;

		length = c < 0x80 ? 1 : mbrtowc(&c, text, left, &(mbstate_t){ 0 });
		if (length > left || c > 0x10ffff || (c < ' ' && !(has_lines && c == '\n')) ||
		    (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
		    (c >= 0x2066 && c <= 0x2069))
			return false;
	}
	return true;
}
