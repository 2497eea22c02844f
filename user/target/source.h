/* A target's source files. The target chooses their names, so they are read with its rights. */
#pragma once

#include "target/process.h"

/* Reads lines of a Python file, counted from 1. The caller frees them. NULL if they are absent. */
char *source__read(const struct process *process, const char *path, uint32_t first, uint32_t last);
