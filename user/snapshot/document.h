/* Reads the JSON of a saved report, with bounded memory and errors that say what the file is. */
#pragma once

#include <jansson.h>

#include "execprof.h"

#define DOCUMENT_MIB_MAX 256
/* Jansson takes up to 300 bytes for a value, though the text may have only three. */
#define DOCUMENT_VALUES_MAX 3000000

/* "-" is standard input. */
json_t *document__read(const char *path, struct execprof_error *error);
/* Parses a histogram's buckets. Returns a new reference, or NULL. */
json_t *document__buckets(const json_t *histogram);
