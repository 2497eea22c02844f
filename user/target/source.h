/* A target's source files. It chooses their names, so they are read with its rights, in its root.
 */
#pragma once

#include "target/process.h"

/* These lines of a Python file, counted from 1. The caller frees them. NULL if they are not there.
 */
char *source__read(const struct process *process, const char *path, uint32_t first, uint32_t last);
