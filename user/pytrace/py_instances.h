/* Turns the events of bpf/instance.bpf.c into requests, stages and calls of modules. */
#pragma once

#include "pytrace/py_calls.h"

/* Frames are aligned, so no call of a function has such a key. */
#define INSTANCE_KEY(sp) ((sp) | 1)
#define IS_INSTANCE_KEY(key) ((key)&1)

/* Where the callees' frames will go if the event begins a request of a known class; else 0. */
uint64_t py_instances__callees_place(const struct py_calls *calls,
				     const struct instance_event *event);
void py_instances__handle(struct py_calls *calls, struct thread *thread,
			  const struct instance_event *event);
