/* The live view. It sees snapshots, and nothing else of the library. */
#pragma once

#include "execprof.h"

struct view;

/* Takes over the terminal. NULL if the terminal cannot do it. */
struct view *view__open(enum execprof_unit unit);
/* Takes over the snapshot, which may be NULL, and redraws. */
void view__show(struct view *view, struct execprof_snapshot *snapshot);
/* Acts on the keys typed so far, without waiting. False if the user quits. */
bool view__take_keys(struct view *view);
/* Restores the terminal. */
void view__close(struct view *view);
