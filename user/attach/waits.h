/* The perf events that show how the target's threads wait. bpf/waits.bpf.c explains. */
#pragma once

#include "attach/perf.h"

/* Opens them in every thread, those yet to start too. Returns 0 or a negative errno. */
int waits__open(struct perf_events *events, const struct process *process, int on_switch,
		int on_sample);
void waits__close(struct perf_events *events);
/* The cause and the remedy of such a failure. */
const char *waits__explain(int status);
