/*
 * Hardware watchpoints that run a BPF program. A thread has four registers for them, which it
 * shares with debuggers. They are descriptors and nothing else, so the kernel removes them however
 * we end. Functions that fail return a negative errno.
 */
#pragma once

#include "base/array.h"
#include "target/process.h"

/*
 * On any access to a word by one thread. Returns a descriptor. The kernel switches it off after
 * `hits`, so it cannot harm a target that we are too slow to look after.
 */
int watchpoint__open(int program, const struct process *process, pid_t tid, uint64_t address,
		     unsigned int hits);
int watchpoint__allow(int watchpoint, unsigned int more_hits);
uint64_t watchpoint__hits(int watchpoint);
/* Returns its hits. */
uint64_t watchpoint__close(int watchpoint);

/* On writes to 32 bits by any thread of a process, those yet to start too. It ends at an exec. */
struct shared_watchpoint {
	ARRAY(int) threads;
};

/* -EAGAIN if threads were starting meanwhile: there is no telling whether they inherited it. */
int shared_watchpoint__open(struct shared_watchpoint *watchpoint, int program,
			    const struct process *process, uint64_t address);
/* Returns its hits. */
uint64_t shared_watchpoint__close(struct shared_watchpoint *watchpoint);
