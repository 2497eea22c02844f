/* What a snapshot shows that the user could act on. A healthy run has none. */
#pragma once

#include "snapshot/snapshot.h"

/* Replaces the findings by the three that concern the most time. The lists must be sorted. */
void findings__find(struct execprof_snapshot *snapshot);
