/* Turns the steps of Python frames, as the probes report them, into the starts and ends of calls.
 */
#pragma once

#include "pytrace/py_calls.h"

void py_steps__handle(struct py_calls *calls, const struct event *head, size_t size);
/* Marks the rows whose events have been lost; with `of_any`, all that are Python's. */
void py_steps__mark_losses(struct py_calls *calls, bool of_any);
