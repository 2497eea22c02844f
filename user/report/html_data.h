/*
 * The document that the HTML page is drawn from. Only the page's own scripts read it, so it can
 * change freely. Lists of records are written member by member, which compresses better.
 *
 *   unit    {name, ns, decimals}
 *   tables  [{title, order, more, ranks, parents, tones, rows, columns: [{title, kind, texts,
 * keys}]}] flame   {names, parents, ns, calls, kinds, marks, places, estimates} rows    [{name,
 * pipeline, stage, place, mark, calls, ns, p50, p99, split, histogram}] slow    [{name, process,
 * begin, ns, explanation, split}]
 *
 * The tables are the grids of the text report and of the view, so a new section or column needs no
 * code here. A table's `rows` are indexes into the document's, or -1. One without columns is a
 * paragraph.
 */
#pragma once

#include <jansson.h>

#include "snapshot/snapshot.h"

/* NULL when out of memory. */
json_t *html_data__build(const struct execprof_snapshot *snapshot, enum execprof_unit unit);
