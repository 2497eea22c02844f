/* A file that should hold one JSON object, read within bounds, however an editor has saved it. */
#pragma once

#include <jansson.h>

#include "execprof.h"

#define DOCUMENT_MIB_MAX 256
/* Jansson takes up to 300 bytes for a value, though the text may have only three. */
#define DOCUMENT_VALUES_MAX 3000000

/* "-" is standard input. */
json_t *document__read(const char *path, struct execprof_error *error);
/*
 * Most of a large report is its histograms' buckets, so they are parsed only when they are asked
 * for, and do not count as values. Returns a new reference to them, or NULL.
 */
json_t *document__buckets(const json_t *histogram);
