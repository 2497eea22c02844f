/* The collector's part under CUDA: gives each call, and the GPU's work, to the spans around it. */
#pragma once

#include "collect/collector.h"

/* For the span that has just come to the top of the stack for the first time. */
void offload__enter(struct collector *collector, struct thread *thread);
/* For the span on top, however it ends. If it is a call of CUDA, the spans get what it used. */
void offload__leave(struct collector *collector, struct thread *thread, uint64_t now_ns);
/* For a call that has left the stack. `outer` is one of the same row around it, or NULL. */
void offload__settle(struct collector *collector, const struct thread *thread, struct span *span,
		     struct span *outer, uint64_t now_ns);
