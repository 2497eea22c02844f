/* Feeds the live view with snapshots, and does what its keys ask. */
#pragma once

#include "session/group.h"
#include "tui/view.h"

/* `view` is NULL where there is no live view. */
struct live {
	struct view *view;
	struct process_group *group;
	struct marker past[VIEW_RECENT_S + 3]; /* baselines for the window, the oldest first */
	size_t kept;
	size_t marker_bytes; /* of the latest that was recorded */
};

/* Shows a new snapshot. Returns the least time until the next, which bounds the view's CPU use. */
uint64_t live__refresh(struct live *live);
/* Acts on the keys typed so far, without waiting. False if the user quits. */
bool live__take_keys(struct live *live);
/* Restores the terminal. */
void live__close(struct live *live);
