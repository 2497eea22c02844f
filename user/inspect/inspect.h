/* What torch.compile holds in a process, read from its memory. docs/formats.md has the document. */
#pragma once

#include <jansson.h>

#include "execprof.h"

/* With `generated`, Inductor's source too. The caller owns the document. */
json_t *inspect__process(pid_t pid, bool generated, struct execprof_error *error);
/* Prints the document as an indented tree. */
void inspect__print(const json_t *document, FILE *out);
