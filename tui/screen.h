/* The terminal: taking it, giving it back, and putting clipped text on it in styles with a meaning.
 */
#pragma once

#include <stdbool.h>

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_RUNNING,
	STYLE_WARNING,
	STYLE_KEY,
	STYLES,
};

bool screen__open(void);
void screen__close(void);
/* Writes text in a field `width` wide, cut to the field and the screen. Returns the next column. */
int screen__field(int y, int x, int width, bool to_the_right, enum style style, const char *text);
/* The same, in a field as wide as the text. */
int screen__text(int y, int x, enum style style, const char *text);
