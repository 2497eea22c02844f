/* Adds a span that has just left its thread's stack to its row, its node and the requests. */
#pragma once

#include "collect/collector.h"

/* The span has ended. If it began before the statistics did, it counts as an open call. */
void accounting__add_call(struct collector *collector, struct thread *thread, struct span *span,
			  uint64_t now_ns);
/* The span will not be counted, but the recursive calls in it were: tells the call around it. */
void accounting__drop_call(struct thread *thread, const struct span *span);
