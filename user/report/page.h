/* A page is the grids of one text report or one screen, in order. Sheets put them on it. */
#pragma once

#include "report/grid.h"

/* What pictures are drawn with. */
struct glyphs {
	const char *bar[8];   /* a cell that is 1/8 full, and so on */
	const char *spark[8]; /* the lowest first */
};

struct page {
	const struct execprof_snapshot *snapshot;
	enum execprof_unit unit;
	const struct glyphs *glyphs; /* NULL for no pictures */
	size_t rows_max;	     /* of rows without calls, and of the lists beside the tables */
	const struct execprof_snapshot *modules; /* the same, or its siblings grouped */
	const char *filter; /* NULL, or the text that the view wants rows to hold */

	uint64_t focus;	       /* the id of the row that a cursor should start on, or 0 */
	bool has_pipelines;    /* then a row outside them has no share */
	bool pipelines_differ; /* between rows, which must then say theirs */
	ARRAY(struct grid *) grids;
	struct grid spare; /* takes what there is no memory for */
};

typedef void sheet_fn(struct page *page);

/* `snapshot` may be NULL for a page that is about none. */
void page__init(struct page *page, const struct execprof_snapshot *snapshot,
		enum execprof_unit unit, const struct glyphs *glyphs, size_t rows_max);
/* Adds a grid. It is never NULL. */
__attribute__((format(printf, 3, 4))) struct grid *
page__grid(struct page *page, const struct grid_column *columns, const char *title, ...);
__attribute__((format(printf, 3, 4))) void page__paragraph(struct page *page, enum tone tone,
							   const char *format, ...);
/* Drops the grids that have no rows, and measures the others. False if memory has run out. */
bool page__finish(struct page *page);
/* Makes the grids that are `aligned` line up, as page__finish() does. */
void page__align(const struct page *page);
void page__free(struct page *page);
/* For another row of a list. If there is none, it counts as left out. */
bool page__has_room(const struct page *page, struct grid *grid);

/* --- Cells --- */

const char *unit__name(enum execprof_unit unit);
/* With three decimals and no unit. The text lasts as long as the enclosing block. */
#define unit__format(unit, ns) unit__write((unit), (double)(ns), (char[32]){ "" })
const char *unit__write(enum execprof_unit unit, double ns, char out[32]);

void page__time(const struct page *page, struct grid *grid, double ns);
/* An empty cell for 0. */
void page__time_if_any(const struct page *page, struct grid *grid, double ns);
/* Two cells: a percentage, and its bar. Both are empty if the share is negative. */
void page__share(const struct page *page, struct grid *grid, double share);
/* The same for a share of the summary's total. It has a ~ if that total rests on a marked row. */
void page__share_of_total(const struct page *page, struct grid *grid, double share);
void page__bar(const struct page *page, struct grid *grid, double share, int width);
/* Of the row's latest calls, on a scale from 0. */
void page__sparkline(const struct page *page, struct grid *grid, const struct snapshot_row *entry,
		     size_t width);
/* Of the time seen in the pipeline; negative if there is none to give. */
double page__share_of(const struct page *page, const char *pipeline, double ns);
/* The file, and the directory that it is in. */
const char *page__end_of_path(const char *path);
/* The tone of a row, which may be NULL. */
enum tone snapshot_row__tone(const struct snapshot_row *entry);

/* --- Sheets --- */

/* page.c: those that the text report and the view's first screen both begin with. */
sheet_fn sheet__overview;
/* tables.c */
sheet_fn sheet__components, sheet__methods, sheet__cuda_calls;
/* Every column of one row, as a paragraph. */
void sheet__row(struct page *page, const struct snapshot_row *entry);
/* sheets_modules.c: the hot paths, or as many as a screen can be scrolled through. */
sheet_fn sheet__hot_modules, sheet__modules;
/* Those that a component or a module is made of. It puts the page's focus on the slow layer. */
void sheet__modules_of(struct page *page, const struct snapshot_row *entry);
/* sheets_functions.c */
sheet_fn sheet__hot_functions, sheet__functions;
/* sheets_compiles.c */
sheet_fn sheet__compiles, sheet__stalls;
/* Those that the row is, or was stalled by. */
void sheet__compiles_of(struct page *page, const struct snapshot_row *entry);
/* sheets_runtimes.c */
sheet_fn sheet__runtimes;
/* sheets_cuda.c */
sheet_fn sheet__groups, sheet__sites, sheet__memory;
/* sheets_calls.c. The last is a few lines of the one before it, or none. */
sheet_fn sheet__tree, sheet__threads, sheet__slowest, sheet__slowest_in_brief;
/* sheets_merged.c */
sheet_fn sheet__processes, sheet__by_process, sheet__stragglers;
void sheet__row_by_process(struct page *page, const struct snapshot_row *entry);
/* detail.c: all that is known of one row. */
void sheet__detail(struct page *page, const struct snapshot_row *entry);
