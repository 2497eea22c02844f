#include "trace/py_probes.h"

#include <string.h>

#include "attach/flow.h"
#include "attach/place.h"
#include "base/error.h"

/* In the order of attaching: by the time a call's start can be seen, so can its end. */
static const struct {
	enum py_opcode_role role;
	uint8_t steps;
} watched[] = {
	{ PY_OP_RETURN, 1 << EVENT_PY_RETURN },
	{ PY_OP_YIELD, 1 << EVENT_PY_SUSPEND },
	{ PY_OP_RERAISE, 1 << EVENT_PY_RAISE },
	{ PY_OP_RAISE, 1 << EVENT_PY_RAISE },
	{ PY_OP_RESUME, 1 << EVENT_PY_ENTER | 1 << EVENT_PY_RESUME },
};

static struct probe probe_at(const struct site *site)
{
	return (struct probe){
		.address = site->address,
		.cookie.py = {
			.hit_kind = site->hit_kind,
			.reg = site->reg * sizeof(uint64_t),
			.indirect = site->on_stack,
			.offset = site->offset,
			.addend = site->addend,
		},
	};
}

static bool place_in_function(struct x86_decoder *decoder, uint64_t address, struct probe *probe)
{
	struct site site;

	if (!place__with_register(decoder, address, X86_RDI, &site))
		return false;
	*probe = probe_at(&site);
	return true;
}

static bool add_frame_probe(struct py_probes *probes, const struct site *site, uint8_t steps)
{
	struct probe *probe = probes->handlers, *end = probe + probes->handler_count;

	while (probe < end && probe->address != site->address) /* handlers may share their code */
		probe++;
	if (probe == probes->handlers + PY_HANDLER_PROBES_MAX)
		return false;
	if (probe == end) {
		*probe = probe_at(site);
		probes->handler_count++;
	}
	probe->cookie.py.steps |= steps;
	return true;
}

/* Every handler first stores the instruction pointer in the frame. Most of them show from where. */
static struct field_store usual_store(struct x86_decoder *decoder,
				      const struct py_interpreter *interpreter)
{
	struct field_store store = { .offset = interpreter->layout->probe.frame_instruction };
	int lead = 0;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(interpreter->handlers); opcode++) {
		const uint64_t source = place__source_of_store(
			decoder, interpreter->handlers[opcode], store.offset);

		if (!source)
			continue;
		if (!lead) /* Boyer and Moore's majority vote */
			store.source = source;
		lead += source == store.source ? 1 : -1;
	}
	return store;
}

static bool place_in_handlers(struct py_probes *probes, struct x86_decoder *decoder,
			      const struct py_interpreter *interpreter)
{
	const struct field_store store = usual_store(decoder, interpreter);
	const uint8_t *roles = interpreter->layout->probe.opcode_roles;
	struct site site;

	for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
		for (size_t opcode = 0; opcode < ARRAY_SIZE(interpreter->handlers); opcode++) {
			if (roles[opcode] == watched[i].role &&
			    !(place__after_store(decoder, interpreter->handlers[opcode], store,
						 &site) &&
			      add_frame_probe(probes, &site, watched[i].steps)))
				return false;
		}
	}
	return true;
}

struct error_path {
	struct py_probes *probes;
	struct x86_decoder *decoder;
	const struct py_interpreter *interpreter;
	bool calls_traceback;
	bool unplaced;
};

static bool look_at_error_path(const struct insn *insn, void *context)
{
	struct error_path *path = context;
	const struct py_probe_layout *layout = &path->interpreter->layout->probe;
	const int to_table_size[] = { layout->frame_code, layout->code_handlers,
				      layout->object_size };
	struct site site;

	if (flow__loads_chain(path->decoder, insn, to_table_size, ARRAY_SIZE(to_table_size)))
		path->unplaced |= !place__with_register(path->decoder, insn->address,
							insn->from.reg, &site) ||
				  !add_frame_probe(path->probes, &site, 0);
	path->calls_traceback = flow__calls(path->decoder, insn, path->interpreter->traceback_here);
	return !path->calls_traceback;
}

/*
 * An exception passes each frame in PyTraceBack_Here, unless the compiler inlined that, as clang
 * does with PGO. So follow every path from the handler of the raise statement. If none calls it,
 * probe instead wherever they open the frame's exception table.
 */
static bool place_in_error_path(struct py_probes *probes, struct x86_decoder *decoder,
				const struct py_interpreter *interpreter)
{
	const uint8_t *roles = interpreter->layout->probe.opcode_roles;
	const uint8_t *raise = memchr(roles, PY_OP_RAISE, ARRAY_SIZE(interpreter->handlers));
	struct error_path path = { probes, decoder, interpreter };

	flow__for_each(decoder, interpreter->handlers[raise - roles], look_at_error_path, &path);
	if (!path.calls_traceback)
		return probes->handler_count && !path.unplaced;
	probes->handler_count = 0;
	return place_in_function(decoder, interpreter->traceback_here, &probes->traceback);
}

int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     const struct binary *binary, struct execprof_error *error)
{
	struct x86_decoder *decoder = x86_decoder__new(binary);
	bool placed;

	if (!decoder)
		return error__no_memory(error);
	*probes = (struct py_probes){ .handler_count = 0 };
	placed = place_in_function(decoder, interpreter->code_dealloc, &probes->code_freed) &&
		 place_in_error_path(probes, decoder, interpreter) &&
		 place_in_handlers(probes, decoder, interpreter);
	x86_decoder__free(decoder);
	if (placed)
		return 0;
	return error__set(
		error,
		"this build of Python %s (%s) is not supported: its machine code does not show where every call begins and ends; use another build",
		interpreter->version, binary->path);
}

int py_probes__attach(const struct py_probes *probes, const struct binary *binary,
		      struct tracer *tracer, struct execprof_error *error)
{
	const struct probe_set freed = { binary, &probes->code_freed, .count = 1 };
	const struct probe_set traceback = { binary, &probes->traceback,
					     .count = probes->traceback.address != 0 };
	const struct probe_set handlers = { binary, probes->handlers,
					    .count = probes->handler_count };

	if (tracer__attach(tracer, TRACER_PY_CODE_FREED, &freed, error) ||
	    tracer__attach(tracer, TRACER_PY_TRACEBACK, &traceback, error))
		return -1;
	return tracer__attach(tracer, TRACER_PY_HANDLER, &handlers, error);
}
