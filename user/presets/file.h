/*
 * A preset of the user's own, as docs/presets.md describes it:
 *
 *	name       llama.cpp
 *	whole      native  llama_decode = decode
 *	component  native  ggml_graph_compute   # a comment
 */
#pragma once

#include "presets/pattern.h"

/* Adds a pattern for each line, those of the whole first. `path` is for messages, and the name. */
int preset_file__read(struct patterns *patterns, FILE *file, const char *path,
		      struct execprof_error *error);
