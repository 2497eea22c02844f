#include "trace/py_probes.h"

#include "attach/place.h"
#include "base/error.h"
#include "base/map.h"

#define ERROR_PATH_INSNS_MAX 20000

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

	if (!place__with_argument(decoder, address, &site))
		return false;
	*probe = probe_at(&site);
	return true;
}

static bool place_in_handler(struct py_probes *probes, struct x86_decoder *decoder,
			     uint64_t handler, struct field_store store, uint8_t steps)
{
	struct probe *probe = probes->handlers, *end = probe + probes->handler_count;
	struct site site;

	if (!place__after_store(decoder, handler, store, &site))
		return false;
	while (probe < end && probe->address != site.address) /* handlers may share their code */
		probe++;
	if (probe == probes->handlers + PY_HANDLER_PROBES_MAX)
		return false;
	if (probe == end) {
		*probe = probe_at(&site);
		probes->handler_count++;
	}
	probe->cookie.py.steps |= steps;
	return true;
}

/* Every handler first stores the instruction pointer in the frame. Most show plainly how. */
static struct field_store usual_store(struct x86_decoder *decoder,
				      const struct py_interpreter *interpreter)
{
	struct field_store store = { interpreter->layout->probe.frame_instruction,
				     X86_NO_REGISTER };
	int votes[X86_REGISTERS] = { 0 }, most = 0;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(interpreter->handlers); opcode++) {
		const int source = place__source_of_store(decoder, interpreter->handlers[opcode],
							  store.offset);

		if (source != X86_NO_REGISTER && ++votes[source] > most) {
			most = votes[source];
			store.source = source;
		}
	}
	return store;
}

static bool place_in_handlers(struct py_probes *probes, struct x86_decoder *decoder,
			      const struct py_interpreter *interpreter)
{
	const struct field_store store = usual_store(decoder, interpreter);
	const struct py_layout *layout = interpreter->layout;

	for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
		for (size_t opcode = 0; opcode < ARRAY_SIZE(interpreter->handlers); opcode++) {
			if (layout->probe.opcode_roles[opcode] == watched[i].role &&
			    !place_in_handler(probes, decoder, interpreter->handlers[opcode], store,
					      watched[i].steps))
				return false;
		}
	}
	return true;
}

/* Whether a call goes to `function`: directly, or through a stub or a pointer of the loader's. */
static bool is_call_of(struct x86_decoder *decoder, const struct insn *call, uint64_t function)
{
	struct insn insn = *call;

	if (call->target == function)
		return true;
	if (call->target && !x86__decode(decoder, call->target, &insn))
		return false;
	if (insn.flow == X86_NEXT && !x86__decode(decoder, insn.next, &insn)) /* after endbr64 */
		return false;
	return (insn.flow == X86_JUMP || insn.flow == X86_CALL) && insn.to.kind == X86_MEMORY &&
	       insn.to.reg == X86_NO_REGISTER &&
	       binary__import_at(x86_decoder__binary(decoder), insn.next + insn.to.offset) ==
		       function;
}

/*
 * Calls that an exception leaves would go unseen if the compiler had inlined PyTraceBack_Here. So
 * look for the call, along every path from the handler of the raise statement.
 */
static bool calls_traceback(struct x86_decoder *decoder, const struct py_interpreter *interpreter)
{
	const uint8_t *roles = interpreter->layout->probe.opcode_roles;
	ARRAY(uint64_t) paths = { 0 };
	struct map seen = { 0 };
	struct insn insn;
	uint64_t address = 0, *branch;
	bool found = false;
	size_t taken = 0;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(interpreter->handlers); opcode++) {
		if (roles[opcode] == PY_OP_RAISE)
			address = interpreter->handlers[opcode];
	}
	while (!found && map__count(&seen) < ERROR_PATH_INSNS_MAX) {
		if (map__get_id(&seen, address) || !x86__decode(decoder, address, &insn) ||
		    !map__put_id(&seen, address, &seen)) {
			if (taken == paths.count)
				break;
			address = paths.items[taken++];
			continue;
		}
		found = insn.flow == X86_CALL &&
			is_call_of(decoder, &insn, interpreter->traceback_here);
		if (insn.flow == X86_BRANCH && (branch = array__add(&paths)))
			*branch = insn.target;
		address =
			insn.flow == X86_JUMP || insn.flow == X86_RETURN ? insn.target : insn.next;
	}
	map__clear(&seen, NULL);
	array__free(&paths);
	return found;
}

int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     const struct binary *binary, struct execprof_error *error)
{
	struct x86_decoder *decoder = x86_decoder__new(binary);
	bool placed;

	if (!decoder)
		return error__no_memory(error);
	probes->handler_count = 0;
	placed = place_in_function(decoder, interpreter->code_dealloc, &probes->code_freed) &&
		 place_in_function(decoder, interpreter->traceback_here, &probes->traceback) &&
		 place_in_handlers(probes, decoder, interpreter) &&
		 calls_traceback(decoder, interpreter);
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
	const struct probe_set traceback = { binary, &probes->traceback, .count = 1 };
	const struct probe_set handlers = { binary, probes->handlers,
					    .count = probes->handler_count };

	if (tracer__attach(tracer, TRACER_PY_CODE_FREED, &freed, error) ||
	    tracer__attach(tracer, TRACER_PY_TRACEBACK, &traceback, error))
		return -1;
	return tracer__attach(tracer, TRACER_PY_HANDLER, &handlers, error);
}
