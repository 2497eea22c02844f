/* News of the descendants of some processes, as they fork and exec. See bpf/proc_events.bpf.c. */
#pragma once

#include "bpf/proc_events.h"
#include "target/process.h"

typedef void proc_events_fn(const struct proc_event *proc_event, void *context);

struct proc_events *proc_events__open(proc_events_fn *on_proc_event, void *context,
				      struct execprof_error *error);
/* Adds a process that is not yet a descendant, and describes it. */
int proc_events__adopt(struct proc_events *proc_events, const struct process *process,
		       struct proc_event *proc_event, struct execprof_error *error);
/* The time of the process's latest proc_event, or 0 if it is no descendant. Any thread may ask. */
uint64_t proc_events__image(const struct proc_events *proc_events, const struct process *process);
/* Readable while there is news. */
int proc_events__fd(const struct proc_events *proc_events);
void proc_events__drain(struct proc_events *proc_events);
/* How many there was no room to tell of. */
uint64_t proc_events__lost(const struct proc_events *proc_events);
void proc_events__close(struct proc_events *proc_events);
