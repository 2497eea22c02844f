/* Feeds the live view with snapshots, and does what its keys ask. */
#pragma once

#include "session/group.h"
#include "tui/view.h"

/* A zeroed one has no view. */
struct live {
	struct view *view;
	struct process_group *group;
	struct marker past[VIEW_RECENT_S + 3]; /* the oldest first, from which the window starts */
	size_t kept;
	size_t marker_bytes; /* of the latest that was recorded */
};

/* Returns how long to leave it alone for, so that many rows cannot take much of a processor. */
uint64_t live__refresh(struct live *live);
/* Acts on the keys typed so far, without waiting. False if the user quits. */
bool live__take_keys(struct live *live);
/* Restores the terminal. */
void live__close(struct live *live);
