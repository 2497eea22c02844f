/* The terminal: taking it over, restoring it, and printing in named styles. */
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

/* How text is aligned in a field, and where it is cut if it is too wide. */
enum fit {
	FIT_LEFT,
	FIT_RIGHT,
	FIT_NAME, /* keeps its end, where names differ most */
};

struct terminal_glyphs {
	struct glyphs pictures;
	const char *fork, *corner, *stem; /* of a tree */
	const char *ellipsis;
	const char *down, *up; /* of the sort */
};

bool terminal__open(void);
void terminal__close(void);
/* The glyphs that the terminal's encoding has. */
const struct terminal_glyphs *terminal__glyphs(void);
/* False while the terminal is stopped or far behind, so that drawing would block. */
bool terminal__is_ready(void);

/* Both return the next column. */
int terminal__field(int y, int x, int width, enum fit fit, enum style style, const char *text);
__attribute__((format(printf, 4, 5))) int terminal__print(int y, int x, enum style style,
							  const char *format, ...);
