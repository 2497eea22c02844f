/*
 * Hardware watchpoints that run a BPF program. A thread has only a few debug registers for them,
 * which it shares with debuggers. A watchpoint is a descriptor and nothing else, so the kernel
 * removes it however we end. Functions that fail return a negative errno.
 */
#pragma once

#include "attach/perf.h"

/*
 * Watches every access to a word by one thread, and returns a descriptor. The kernel switches the
 * watchpoint off after `hits`, so it cannot harm a target that we are too slow to look after.
 */
int watchpoint__open(int program, const struct process *process, pid_t tid, uint64_t address,
		     unsigned int hits);
int watchpoint__allow(int watchpoint, unsigned int more_hits);
uint64_t watchpoint__hits(int watchpoint);
/* Returns the watchpoint's hits. */
uint64_t watchpoint__close(int watchpoint);

/* Watches writes to 32 bits by every thread, those yet to start too, until the process execs. */
struct shared_watchpoint {
	struct perf_events threads;
};

/* -EAGAIN if threads were starting meanwhile: there is no telling whether they inherited it. */
int shared_watchpoint__open(struct shared_watchpoint *watchpoint, int program,
			    const struct process *process, uint64_t address);
/* Returns the watchpoint's hits. */
uint64_t shared_watchpoint__close(struct shared_watchpoint *watchpoint);
