/* The separate file that has the symbols of a stripped one, found as gdb finds it. */
#pragma once

#include "target/binary.h"
#include "target/process.h"

bool binary__is_stripped(const struct binary *binary);
/*
 * Looks by build ID and by .gnu_debuglink, in the process's file system and then in ours. Symbols
 * of another build would put probes inside instructions, so only a match counts. NULL for none.
 */
struct binary *debug_file__find(const struct binary *binary, const struct process *process);
/* Says that the file is stripped, and how to supply its symbols. */
void debug_file__explain(const struct binary *binary, char *out, size_t size);
