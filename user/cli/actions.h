/* What the command can be asked to do. Each prints its own failures, and returns an exit status. */
#pragma once

#include "cli/options.h"

/* tracing.c: also --list. */
int action__trace(const struct options *options);
/* saved.c: report and diff, which need no privileges. */
int action__on_files(const struct options *options);
/* doctor.c */
int action__doctor(const struct options *options);
/* inspect.c */
int action__inspect(const struct options *options);
