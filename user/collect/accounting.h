/* Adds a span that has just left its thread's stack to its row, its node and the requests. */
#pragma once

#include "collect/collector.h"

/* It has ended. If its beginning is outside the statistics, it counts as an open call. */
void accounting__add_call(struct collector *collector, struct thread *thread, struct span *span,
			  uint64_t now_ns);
/* It will not be counted, but the recursive calls in it were: tells the call around it. */
void accounting__drop_call(struct thread *thread, const struct span *span);
