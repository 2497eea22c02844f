/* Feeds the live view with snapshots, and does what its keys ask of the session. */
#pragma once

#include "session/control.h"
#include "tui/view.h"

/* A zeroed one has no view. */
struct live {
	struct view *view;
	struct execprof *session;
	struct baseline seconds[VIEW_RECENT_S]; /* a ring, with one for each of the last */
	size_t oldest;
	uint64_t marked_ns;
};

void live__refresh(struct live *live);
/* Acts on the keys typed so far, without waiting. False if the user quits. */
bool live__take_keys(struct live *live);
/* Restores the terminal. */
void live__close(struct live *live);
