/*
 * From Linux 6.11 a uretprobe returns through a system call of its own. No allow-list expects it,
 * so a filter kills the process, unless the kernel lets that call past all filters: 6.14 does, and
 * so do some older ones that have been mended.
 */
#pragma once

#include <stdbool.h>

/* Whether this kernel filters the call. Any target may then install a filter at any time. */
bool seccomp__filters_uretprobes(void);
