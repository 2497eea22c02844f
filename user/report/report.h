/* The formats of execprof_snapshot__write(). They see a snapshot through the public interface. */
#pragma once

#include "execprof.h"

void report__text(const struct execprof_snapshot *snapshot, enum execprof_unit unit, FILE *out);
/* Returns -1 when out of memory. */
int report__json(const struct execprof_snapshot *snapshot, FILE *out);
