/* What must hold of a snapshot's output, wherever its numbers and names came from. */
#pragma once

#include "fuzz.h"
#include "snapshot/snapshot.h"

/* NULL, with a message that is safe to show, if the file is refused. */
struct execprof_snapshot *renderings__load(const void *bytes, size_t size);
/* Every format and section is safe text, and its JSON loads again as the same report. */
void renderings__check(const struct execprof_snapshot *snapshot, struct input *input);
void renderings__check_diff(const struct execprof_snapshot *a, const struct execprof_snapshot *b,
			    struct input *input);
