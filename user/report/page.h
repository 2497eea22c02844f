/* A page is the grids of one text report or one screen, in order. Each section adds its own. */
#pragma once

#include "report/grid.h"

/* The characters of bars and sparklines. */
struct glyphs {
	const char *bar[8];   /* a cell that is 1/8 full, and so on */
	const char *spark[8]; /* the lowest first */
};

struct unit {
	const char *name;
	double ns; /* in one of it */
	int decimals;
};

struct page {
	const struct execprof_snapshot *snapshot;
	struct unit unit;
	const struct glyphs *glyphs; /* NULL for no pictures */
	size_t rows_max;	     /* of rows without calls, and of the lists beside the tables */
	const struct execprof_snapshot *modules; /* `snapshot`, or its siblings grouped */
	const char *filter; /* NULL, or the text that the view wants rows to hold */

	uint64_t focus;	       /* the id of the row that a cursor should start on, or 0 */
	bool has_pipelines;    /* then a row outside them has no share */
	bool pipelines_differ; /* then each row names its pipeline */
	ARRAY(struct grid *) grids;
	struct grid fallback; /* handed out when no grid can be allocated */
};

typedef void section_fn(struct page *page);

/* `snapshot` is NULL for a diff's page. */
void page__init(struct page *page, const struct execprof_snapshot *snapshot,
		enum execprof_unit unit, const struct glyphs *glyphs, size_t rows_max);
/* Adds a grid, and never returns NULL. A %s in `title` stands for the page's unit. */
struct grid *page__grid(struct page *page, const struct grid_column *columns, const char *title);
__attribute__((format(printf, 3, 4))) void page__paragraph(struct page *page, enum tone tone,
							   const char *format, ...);
/* Drops the grids that have no rows, and measures the others. False if memory has run out. */
bool page__finish(struct page *page);
/* Makes the grids that are `aligned` line up, as page__finish() does. */
void page__align(const struct page *page);
void page__free(struct page *page);
/* Whether the grid may have another row. If not, that row is counted as left out. */
bool page__has_room(const struct page *page, struct grid *grid);
/* Makes the line after the grid say where its omitted rows are. `noun` is such as " module". */
void page__explain_omitted(const struct page *page, struct grid *grid, const char *noun);

/* --- Cells --- */

/* Cycles go by the snapshot's rate. Without a snapshot or a rate, ms stand in for them. */
struct unit unit__of(enum execprof_unit unit, const struct execprof_snapshot *snapshot);
const char *unit__name(struct unit unit);
/* Formats a time without its unit. The text lasts as long as the enclosing block. */
#define unit__format(unit, ns) unit__write((unit), (double)(ns), (char[32]){ "" })
const char *unit__write(struct unit unit, double ns, char out[32]);

void page__time(const struct page *page, struct grid *grid, double ns);
/* A time with a ~ before it, if it is an estimate. */
void page__estimate(const struct page *page, struct grid *grid, double ns, bool is_estimate);
/* An empty cell for 0. */
void page__time_if_any(const struct page *page, struct grid *grid, double ns);
/* A difference of times, with its sign. */
void page__time_change(const struct page *page, struct grid *grid, double ns);
/* The row's pipeline, or an empty cell where all rows have the same one. */
void page__pipeline(const struct page *page, struct grid *grid, const char *pipeline);
/* Two cells: a percentage, and its bar. Both are empty if the share is negative. */
void page__share(const struct page *page, struct grid *grid, double share);
/* The same, with a ~ if the share is an estimate. */
void page__estimated_share(const struct page *page, struct grid *grid, double share,
			   bool is_estimate);
/* Like page__share(), for a share of the summary's total. It gets a ~ if that total is inexact. */
void page__share_of_total(const struct page *page, struct grid *grid, double share);
void page__bar(const struct page *page, struct grid *grid, double share, int width);
/* A sparkline of the row's latest calls, on a scale from 0. */
void page__sparkline(const struct page *page, struct grid *grid, const struct snapshot_row *entry,
		     size_t width);
/* The share of `ns` in the summary's total; negative for a row that is no part of that total. */
double page__share_of(const struct page *page, const char *pipeline, double ns);
/* The last two components of a path. */
const char *page__end_of_path(const char *path);

/* --- Sections. One that has no rows leaves nothing on the page. --- */

/* page.c: the sections that begin both the text report and the view's first screen. */
section_fn section__overview;
/* tables.c */
section_fn section__components, section__methods, section__cuda_calls;
/* Every column of one row, as a paragraph. */
void section__row(struct page *page, const struct snapshot_row *entry);
/* section_modules.c: the hot paths, or as many as a screen can be scrolled through. */
section_fn section__hot_modules, section__modules;
/* The modules that make up a component or a module. Puts the page's focus on the slowest layer. */
void section__modules_of(struct page *page, const struct snapshot_row *entry);
/* section_functions.c */
section_fn section__hot_functions, section__functions;
/* All that is known of one function. */
void section__function(struct page *page, const struct execprof_function *function);
/* section_compiles.c */
section_fn section__compiles, section__stalls;
/* The compiles that the row stands for, or was stalled by. With NULL, all of them. */
void section__compiles_of(struct page *page, const struct snapshot_row *entry);
/* section_generation.c */
section_fn section__generation;
/* section_runtimes.c */
section_fn section__runtimes;
/* section_cuda.c */
section_fn section__kernels, section__groups, section__sites, section__memory;
/* section_calls.c */
section_fn section__tree, section__threads, section__slowest, section__slowest_in_brief;
/* section_causes.c */
section_fn section__causes, section__causes_in_brief, section__findings;
void section__split(struct page *page, const struct snapshot_row *entry);
/* section_merged.c */
section_fn section__processes, section__by_process, section__stragglers;
void section__row_by_process(struct page *page, const struct snapshot_row *entry);
/* detail.c: all that is known of one row. */
void section__detail(struct page *page, const struct snapshot_row *entry);
