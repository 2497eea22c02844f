/* A snapshot in each format. Errors of output are left in the stream, for report__flush(). */
#pragma once

#include "report/page.h"
#include "snapshot/diff.h"

struct report_style {
	enum execprof_format format;
	enum execprof_unit unit;
	bool in_series; /* other reports share the stream, so JSON takes one line */
	bool follows;	/* a report came before it, with CSV's header */
};

/* These write and flush. On failure, they return -1 and set errno. */
int report__write(const struct execprof_snapshot *snapshot, struct report_style style, FILE *out);
int report__diff(const struct diff *diff, struct report_style style, FILE *out);
/*
 * Writes Prometheus metrics for processes with distinct PIDs. `tracing` is false in the final
 * write. Every function gets series, so the caller must choose them first: see series.h.
 */
int report__metrics(const struct execprof_snapshot *snapshots, size_t count, bool tracing,
		    FILE *out);
/* Flushes, and fails with ENOMEM if `ok` is false. */
int report__flush(bool ok, FILE *out);

/* --- The formats. Those that return false have run out of memory. --- */

bool report__text(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out);
/* Finishes, prints and frees the page. */
bool report__page(struct page *page, FILE *out);

bool report__html(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out);
bool report__folded(const struct execprof_snapshot *snapshot, FILE *out);

/* A record as a JSON document, which says its schema's version first. */
bool report__json(const struct field *fields, const void *record, bool one_line, FILE *out);
bool report__json_string(const char *text, FILE *out);

void report__csv(const struct execprof_snapshot *snapshot, bool with_header, FILE *out);
/* Writes a line for each item of the record's `list`. */
void report__csv_list(const struct field *list, const void *record, bool with_header, FILE *out);
