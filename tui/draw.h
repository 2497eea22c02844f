/* Draws the header, the lines of a layout and the bottom bar. */
#pragma once

#include "tui/keys.h"

void draw__screen(const struct execprof_snapshot *snapshot, const struct controls *controls,
		  const struct layout *layout);
