/* What proc_events.bpf.c and user space must agree on. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PROC_EVENTS_RING_BYTES (1 << 20)

/* A descendant has begun to run: after a fork, or after an exec. */
struct proc_event {
	__u64 time_ns; /* also identifies the image */
	__u32 pid;     /* in user space's PID namespace */
	__u32 program; /* the low half of its executable's inode number */
	bool is_fork;
	char name[16];
};

/* Kept with each descendant's first thread. */
struct image {
	__u64 time_ns;
	__u64 exec_id; /* 0 in a record that user space made, which stands for the present image */
};
