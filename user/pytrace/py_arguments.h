/* Brings an argument's event together with its call's, which may come before or after it. */
#pragma once

#include "pytrace/py_calls.h"

void py_arguments__handle(struct py_calls *calls, struct thread *thread,
			  const struct argument_event *event);
/* What has come for the call with this key, which is about to be opened; or all zeros. */
struct call_argument py_arguments__take(struct py_calls *calls, struct thread *thread,
					uint64_t key);
/* The thread's latest call has this size. So has its request, if that has none yet. */
void py_arguments__apply(struct thread *thread, const struct size *size);
/* The label for one call of a function whose label ends in the name of an argument. */
struct label *py_arguments__label(struct py_calls *calls, const struct py_code_use *use,
				  const struct py_entry *entry,
				  const struct call_argument *argument);
