/* The tables that only CUDA brings, and that cannot be sorted: groups, sync sites, copies. */
#pragma once

#include "execprof.h"

enum sheet_line {
	SHEET_TITLE,
	SHEET_HEADING,
	SHEET_ROW,
};

typedef void sheet_line_fn(enum sheet_line kind, const char *text, void *context);

/* Each gives its lines, or none if it has nothing to say. */
void sheet__groups(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		   sheet_line_fn *emit, void *context);
void sheet__sites(const struct execprof_snapshot *snapshot, enum execprof_unit unit,
		  sheet_line_fn *emit, void *context);
void sheet__memory(const struct execprof_snapshot *snapshot, sheet_line_fn *emit, void *context);
