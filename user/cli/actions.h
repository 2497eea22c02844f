/* The command's actions. Each prints its own failures, and returns an exit status. */
#pragma once

#include "cli/errors.h"
#include "cli/options.h"

/* tracing.c: also --list. */
int action__trace(const struct options *options);
/* pick.c */
int action__pick(const struct options *options);
/* saved.c: report and diff, which need no privileges. */
int action__on_files(const struct options *options);
/* inspect.c */
int action__inspect(const struct options *options);
