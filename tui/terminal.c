#include "tui/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

#include <term.h> /* last: it makes a macro of each capability, such as columns */

#define DEFAULT_COLOUR (-1)

static const struct {
	short foreground, background;
	attr_t with_colour, without;
} palette[STYLES] = {
	[STYLE_PLAIN] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_TITLE] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[STYLE_HEADING] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE },
	[STYLE_SORTED] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE | A_BOLD },
	[STYLE_SELECTED] = { COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE },
	[STYLE_PICTURE] = { COLOR_CYAN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_RUNNING] = { COLOR_GREEN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_WARNING] = { COLOR_YELLOW, DEFAULT_COLOUR, A_NORMAL, A_BOLD },
	[STYLE_ALARM] = { COLOR_RED, DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[STYLE_KEY] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE },
};

static const struct terminal_glyphs unicode = {
	{ { "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" }, { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } },
	"├─",
	"└─",
	"│",
	"…",
	"▼",
	"▲",
};

static const struct terminal_glyphs ascii = {
	{ { ".", ".", ".", "|", "|", "|", "|", "|" }, { "_", ".", ",", "-", "=", "+", "*", "#" } },
	"|-",
	"`-",
	"|",
	"~",
	"v",
	"^",
};

static const int fatal_signals[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV };

static SCREEN *screen;
static bool colours, utf8;

/* endwin() is not safe in a handler, but we are dying anyway and the shell needs its terminal. */
static void restore_and_die(int number)
{
	endwin();
	raise(number);
}

static void handle_fatal_signals(void (*handler)(int))
{
	const struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

static bool can_move_cursor(void)
{
	bool can;
	int cause;

	if (setupterm(NULL, STDOUT_FILENO, &cause) != OK)
		return false;
	can = tigetstr("cup");
	del_curterm(cur_term);
	return can;
}

bool terminal__open(void)
{
	const char *no_colour = getenv("NO_COLOR");

	/* The terminal knows its size. An exported LINES or COLUMNS would pin it for good. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	screen = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	if (!screen)
		return false;
	handle_fatal_signals(restore_and_die);
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(25);
	curs_set(0);
	utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	colours = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		  use_default_colors() == OK;
	for (short style = STYLE_PLAIN + 1; colours && style < STYLES; style++)
		init_pair(style, palette[style].foreground, palette[style].background);
	return true;
}

void terminal__close(void)
{
	endwin();
	delscreen(screen);
	handle_fatal_signals(SIG_DFL);
}

const struct terminal_glyphs *terminal__glyphs(void)
{
	return utf8 ? &unicode : &ascii;
}

bool terminal__is_ready(void)
{
	return poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, 0) == 1;
}

/* Without UTF-8, each character beyond ASCII becomes a question mark. */
static void add_text(const char *text, size_t length)
{
	if (utf8) {
		addnstr(text, (int)length);
		return;
	}
	for (size_t i = 0; i < length; i++) {
		const unsigned char byte = text[i];

		if ((byte & 0xc0) != 0x80)
			addch(byte < 0x80 ? byte : '?');
	}
}

static void put(int y, int x, int width, bool to_the_right, enum style style, const char *text)
{
	const attr_t look =
		colours ? COLOR_PAIR(style) | palette[style].with_colour : palette[style].without;
	const int room = MIN(width, COLS - x), spare = MAX(room - text__width(text), 0);

	if (y >= 0 && y < LINES && room > 0) {
		attrset(look);
		mvhline(y, x, ' ' | look, room);
		move(y, to_the_right ? x + spare : x);
		add_text(text, text__fit(text, room));
	}
}

int terminal__field(int y, int x, int width, enum fit fit, enum style style, const char *text)
{
	char shortened[2 * CELL_MAX];

	text__shorten(shortened, sizeof(shortened), text, MAX(MIN(width, COLS - x), 0),
		      terminal__glyphs()->ellipsis, fit == FIT_NAME);
	put(y, x, width, fit == FIT_RIGHT, style, shortened);
	return x + width;
}

int terminal__print(int y, int x, enum style style, const char *format, ...)
{
	char text[2 * CELL_MAX];
	va_list args;

	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	put(y, x, text__width(text), false, style, text);
	return x + text__width(text);
}
