#include "pytrace/py_found.h"

#include <string.h>

#include "base/clock.h"
#include "cpython/code.h"
#include "cpython/functions.h"

bool py_found__read(struct py_calls *calls, const struct py_frame *frame, struct py_found *found)
{
	const struct py_runtime *py = calls->codes.py;
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint64_t alias = py__field(py, frame->function, layout->function_name);
	const uint32_t flags = py_code__flags(py, frame->code);
	const bool wrapper = alias && alias != py__field(py, frame->code, layout->code_name);
	struct py_entry *entry = &found->entry;
	struct py_function_name name;

	name.module[0] = '\0';
	if (!(flags & PY_CO_OPTIMIZED) || !py_code__qualname(py, frame->code, &name))
		return false;
	if ((calls->codes.patterns->list.count || !strcmp(name.qualname, DYNAMO_COMPILER)) &&
	    !py_code__module(py, frame->globals, &name))
		return false;
	snprintf(found->qualname, sizeof(found->qualname), "%.*s", PY_QUALNAME_MAX - 1,
		 name.qualname);
	*entry = (struct py_entry){
		.frame = frame->address,
		.place = py_layout__has_data_stack(py->layout) ? frame->address : frame->previous,
		.function = { frame->function, frame->code,
			      py_functions__innermost(py, frame->function) },
		.begin_ns = clock__now(),
		.underway = true,
		.found = true,
	};
	if (!py_codes__classify(&calls->codes, &name, frame->code, flags, wrapper, &found->use))
		return true;
	entry->callees_place = frame->address + py_code__frame_size(py, frame->code);
	entry->self = receiver__read(py, py_frame__self(py, frame));
	if (!wrapper || !py_str__read(py, alias, entry->alias, sizeof(entry->alias)))
		entry->alias[0] = '\0';
	return true;
}

void py_found__classify(struct py_calls *calls, const struct thread *thread,
			const struct py_found *found, struct py_call *seen)
{
	seen->entry = found->entry;
	py_calls__classify(calls, thread, &found->use, seen);
}

void py_found__open(struct py_calls *calls, struct thread *thread, struct py_found *found)
{
	struct py_call seen = { .entry = found->entry };

	found->use.callee_name = found->use.resumable ? NULL : found->qualname;
	py_calls__open(calls, thread, &found->use, &seen);
}

static void seed_stack(const struct py_stack *stack, void *context)
{
	struct py_calls *calls = context;
	struct thread *thread = collector__thread(calls->collector, stack->tid);
	struct py_found found;

	array__for_each(frame, &stack->frames) {
		if (!thread || !py_found__read(calls, frame, &found))
			continue;
		found.entry.caller = frame > stack->frames.items ? frame[-1].address : 0;
		py_found__open(calls, thread, &found);
		if (!py_layout__has_data_stack(calls->codes.py->layout) &&
		    thread__find(thread, frame->address) >= 0)
			tracer__expect_return(calls->tracer,
					      frame->previous ? frame->previous : frame->tid,
					      frame->address);
	}
	if (thread)
		py_calls__expect_callees(calls, thread);
}

void py_found__seed(struct py_calls *calls)
{
	tracer__py(calls->tracer)->has_older_requests = true;
	py_stacks__for_each(calls->codes.py, seed_stack, calls);
}
