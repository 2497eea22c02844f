/* Perf events of one thread that run a BPF program. */
#pragma once

#include <linux/perf_event.h>

#include "target/process.h"

/* Returns a descriptor, with the event switched off, or a negative errno. */
int perf__open(struct perf_event_attr attr, int program, const struct process *process, pid_t tid);
