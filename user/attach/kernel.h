/* What this kernel can do, and what it will let us do. */
#pragma once

#include "protocol.h"
#include "target/process.h"

/* Each check fails with a message that gives the remedy. */
int kernel__check_privileges(struct execprof_error *error);
int kernel__check_types(struct execprof_error *error);
int kernel__check_lockdown(struct execprof_error *error);
/* What cannot be done for lack of an optional capability; or NULL. */
const char *kernel__missing_privilege(void);
/* Call before using libbpf, which then prints only under EXECPROF_DEBUG. */
void kernel__hush_libbpf(void);
/* Loads a uprobe program that does nothing, to try a feature on. Returns a descriptor, or < 0. */
int kernel__load_empty_uprobe(int attach_type, unsigned int flags);
/* Whether a uprobe program may wait for a page (Linux 6.0). */
bool kernel__uprobes_may_sleep(void);
/*
 * From Linux 6.11 a uretprobe returns through a system call of its own. No allow-list expects it,
 * so a filter kills the process, unless the kernel lets that call past all filters: 6.14 does, and
 * so do some older ones that have been mended.
 * Where the kernel does not, any target may install such a filter at any time.
 */
bool kernel__filters_uretprobes(void);
/* Explains why the BPF programs did not load. Returns -1. */
int kernel__explain_load_failure(int cause, struct execprof_error *error);
/* By how much our clock is ahead of the programs'. */
int64_t kernel__clock_offset_ns(void);
/* What the programs need to know this process by, in the terms of the kernel. */
struct control kernel__control_for(const struct process *process);
