/* The terminal: taking it, giving it back, and putting text on it in styles with a meaning. */
#pragma once

#include "report/page.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_SELECTED,
	STYLE_PICTURE,
	STYLE_RUNNING,
	STYLE_WARNING,
	STYLE_ALARM,
	STYLE_KEY,
	STYLES,
};

/* How text lies in a field, and what it loses if it is too wide. */
enum fit {
	FIT_LEFT,
	FIT_RIGHT,
	FIT_NAME, /* its middle, since names differ most at their ends */
};

struct screen_glyphs {
	struct glyphs pictures;
	const char *fork, *corner, *stem; /* of a tree */
	const char *ellipsis;
	const char *down, *up; /* of the sort */
};

bool screen__open(void);
void screen__close(void);
/* Those that the terminal's encoding has. */
const struct screen_glyphs *screen__glyphs(void);
/* False while the terminal is stopped or far behind, so that drawing would block. */
bool screen__is_ready(void);

/* Both return the next column. */
int screen__field(int y, int x, int width, enum fit fit, enum style style, const char *text);
__attribute__((format(printf, 4, 5))) int screen__print(int y, int x, enum style style,
							const char *format, ...);
