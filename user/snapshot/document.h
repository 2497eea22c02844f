/* A file that should hold one JSON object, read within bounds, however an editor has saved it. */
#pragma once

#include <jansson.h>

#include "execprof.h"

#define DOCUMENT_MIB_MAX 256

/* "-" is standard input. */
json_t *document__read(const char *path, struct execprof_error *error);
