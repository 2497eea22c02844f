#include "pytrace/py_probes.h"

#include "base/error.h"

static const enum tracer_program programs[PY_PROBE_GROUPS] = {
	[PY_PROBES_INSTANCE_CHANGE] = TRACER_INSTANCE_CHANGE,
	[PY_PROBES_INSTANCE_RETURN] = TRACER_INSTANCE_RETURN,
	[PY_PROBES_INSTANCE_CALL] = TRACER_INSTANCE_CALL,
	[PY_PROBES_BIND] = TRACER_PY_BIND,
	[PY_PROBES_CODE_FREED] = TRACER_PY_CODE_FREED,
	[PY_PROBES_JIT] = TRACER_PY_JIT,
	[PY_PROBES_CLOSE] = TRACER_PY_CLOSE,
	[PY_PROBES_TRACEBACK] = TRACER_PY_TRACEBACK,
	[PY_PROBES_RAISE] = TRACER_PY_HANDLER,
	[PY_PROBES_RERAISE] = TRACER_PY_HANDLER,
	[PY_PROBES_EVALUATED] = TRACER_PY_EVALUATED,
	[PY_PROBES_EVALUATE] = TRACER_PY_EVALUATE,
	[PY_PROBES_HANDLERS] = TRACER_PY_HANDLER,
};

int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     struct binary *binary, struct execprof_error *error)
{
	struct decoder *decoder = decoder__new(binary);
	bool placed;

	if (!decoder)
		return error__no_memory(error);
	*probes =
		(struct py_probes){ .binary = binary,
				    .watch_misses_raises = interpreter->layout.probe.minor == 11 };
	placed = py_places__find(decoder, interpreter, probes->groups);
	decoder__free(decoder);
	if (placed)
		return 0;
	return error__set(
		error,
		"this build of Python %s (%s) is not supported: its machine code does not show where every call begins and ends; use another build",
		interpreter->version, binary->path);
}

static enum py_batch batch_of(const struct py_probes *probes, enum py_probe_group group)
{
	if (group <= PY_PROBES_INSTANCE_CALL)
		return PY_BATCH_INSTANCES;
	if (group == PY_PROBES_BIND)
		return PY_BATCH_BINDINGS;
	if (group == PY_PROBES_CODE_FREED || group == PY_PROBES_JIT)
		return PY_BATCH_LASTING;
	if (!probes->watch_misses_raises || group == PY_PROBES_HANDLERS)
		return PY_BATCH_CALLS;
	/* RERAISE is rare, and it is how an exception leaves a request under torch.no_grad. */
	return group == PY_PROBES_RERAISE ? PY_BATCH_LASTING : PY_BATCH_RAISES;
}

int py_probes__attach(const struct py_probes *probes, struct tracer *tracer, unsigned int batches,
		      struct execprof_error *error)
{
	for (enum py_probe_group group = 0; group < PY_PROBE_GROUPS; group++) {
		const struct py_probe_list *list = &probes->groups[group];
		const struct probe_set set = { probes->binary, list->items, list->count,
					       .batch = batch_of(probes, group),
					       probes->placement };

		if (batches & 1U << set.batch &&
		    tracer__attach(tracer, programs[group], &set, error))
			return -1;
	}
	return 0;
}
