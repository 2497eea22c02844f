/* The forks and execs among the descendants of some processes. See bpf/proc_events.bpf.c. */
#pragma once

#include "bpf/proc_events.h"
#include "target/process.h"

typedef void proc_events_fn(const struct proc_event *event, void *context);

/* `on_event` may be NULL if the events will never be drained. */
struct proc_events *proc_events__open(proc_events_fn *on_event, void *context,
				      struct execprof_error *error);
/* Follows a process that is not yet a descendant, and fills in `event` to describe it. */
int proc_events__adopt(struct proc_events *proc_events, const struct process *process,
		       struct proc_event *event, struct execprof_error *error);
/* When the process last forked or execed, or 0 if it is no descendant. Any thread may ask. */
uint64_t proc_events__image(const struct proc_events *proc_events, const struct process *process);
/* Readable while events are waiting. */
int proc_events__fd(const struct proc_events *proc_events);
/* Returns how many events the ring buffer has had no room for, in all. */
uint64_t proc_events__drain(struct proc_events *proc_events);
void proc_events__close(struct proc_events *proc_events);
