#include "pytrace/py_probes.h"

#include <string.h>

#include "base/error.h"

#define OPCODES 256
#define HANDLER_BYTES_MAX 8192 /* the cold part of a loop of computed gotos is larger */

static const struct {
	uint8_t steps;
	enum py_probe_group group;
} handled[PY_OP_BIND + 1] = {
	[PY_OP_RERAISE] = { 1 << EVENT_PY_RAISE, PY_PROBES_RERAISE },
	[PY_OP_RAISE] = { 1 << EVENT_PY_RAISE, PY_PROBES_RAISE },
	[PY_OP_RETURN] = { 1 << EVENT_PY_RETURN, PY_PROBES_HANDLERS },
	[PY_OP_YIELD] = { 1 << EVENT_PY_SUSPEND, PY_PROBES_HANDLERS },
	[PY_OP_RESUME] = { 1 << EVENT_PY_ENTER | 1 << EVENT_PY_RESUME, PY_PROBES_HANDLERS },
};

struct placer {
	struct py_probe_list *groups;
	struct decoder *decoder;
	const struct py_interpreter *interpreter;
	const struct py_probe_layout *layout;
	const uint64_t *handlers;
	struct field_store store;
	bool failed;
};

/* A NULL site is one that could not be placed. */
static void add_probe(struct placer *placer, enum py_probe_group group, const struct site *site,
		      uint8_t steps)
{
	struct py_probe_list *list = &placer->groups[group];
	struct probe *probe = list->items, *end = probe + list->count;

	while (site && probe < end && probe->address != site->address) /* handlers may share code */
		probe++;
	if (!site || probe == list->items + PY_GROUP_PROBES_MAX) {
		placer->failed = true;
		return;
	}
	if (probe == end) {
		list->count++;
		*probe = (struct probe){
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
	probe->cookie.py.steps |= steps;
}

static void add_with_register(struct placer *placer, enum py_probe_group group, uint64_t address,
			      int reg)
{
	struct site site;

	add_probe(placer, group,
		  place__with_register(placer->decoder, address, reg, &site) ? &site : NULL, 0);
}

/* Boyer and Moore's majority vote. */
static void vote(uint64_t *winner, int *lead, uint64_t candidate)
{
	if (!candidate)
		return;
	if (!*lead)
		*winner = candidate;
	*lead += candidate == *winner ? 1 : -1;
}

/* Every handler stores the instruction pointer in the frame. Most of them show where both are. */
static struct field_store usual_store(const struct placer *placer)
{
	struct field_store usual = { .offset = placer->layout->frame_instruction };
	int source_lead = 0, structure_lead = 0;

	for (size_t opcode = 0; opcode < OPCODES; opcode++) {
		const struct field_store store =
			place__find_store(placer->decoder, placer->handlers[opcode], usual.offset);

		vote(&usual.source, &source_lead, store.source);
		vote(&usual.structure, &structure_lead, store.structure);
	}
	return usual;
}

/* `entry` is that of the opcode's handler, or of a copy of it. */
static void place_in_handler(struct placer *placer, size_t opcode, uint64_t entry)
{
	const enum py_opcode_role role = placer->layout->opcode_roles[opcode];
	struct site site;
	bool placed;

	if (!handled[role].steps)
		return;
	/* A yield may branch before the store, but BPF need not see its opcode. */
	placed = place__after_store(placer->decoder, entry, placer->store, &site) ||
		 (role == PY_OP_YIELD && entry == placer->handlers[opcode] &&
		  place__with_structure(placer->decoder, entry, placer->store, &site));
	add_probe(placer, handled[role].group, placed ? &site : NULL, handled[role].steps);
}

static void place_in_copy(uint64_t handler, uint64_t copy, void *context)
{
	struct placer *placer = context;

	for (size_t opcode = 0; opcode < OPCODES; opcode++) {
		if (placer->handlers[opcode] == handler)
			place_in_handler(placer, opcode, copy);
	}
}

/*
 * Where each handler is a function, an optimiser with a profile compares the next one's address
 * with the likeliest, and may then run a copy of that one in line.
 */
static void place_in_copies(struct placer *placer)
{
	const struct binary *binary = decoder__binary(placer->decoder);
	uint64_t functions[OPCODES], start, size;
	size_t count = 0;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(functions); opcode++) {
		const uint64_t handler = placer->handlers[opcode];

		if (handled[placer->layout->opcode_roles[opcode]].steps &&
		    binary__function_at(binary, handler, &start, &size) && start == handler &&
		    size <= HANDLER_BYTES_MAX)
			functions[count++] = handler;
	}
	if (count)
		flow__for_each_copy(placer->decoder, functions, count, place_in_copy, placer);
}

static int by_order_of_attaching(const void *first, const void *second)
{
	const struct probe *a = first, *b = second;

	return COMPARE(a->cookie.py.steps & 1 << EVENT_PY_ENTER,
		       b->cookie.py.steps & 1 << EVENT_PY_ENTER);
}

static void place_in_handlers(struct placer *placer)
{
	struct py_probe_list *list = &placer->groups[PY_PROBES_HANDLERS];

	placer->store = usual_store(placer);
	for (size_t opcode = 0; opcode < OPCODES; opcode++)
		place_in_handler(placer, opcode, placer->handlers[opcode]);
	place_in_copies(placer);
	qsort(list->items, list->count, sizeof(list->items[0]), by_order_of_attaching);
}

static uint64_t handler_for(const struct placer *placer, enum py_opcode_role role)
{
	const uint8_t *roles = placer->layout->opcode_roles;
	const uint8_t *found = memchr(roles, role, sizeof(placer->layout->opcode_roles));

	return found ? placer->handlers[found - roles] : 0;
}

static void place_at_table_lookup(uint64_t address, int frame, void *placer)
{
	add_with_register(placer, PY_PROBES_RAISE, address, frame);
}

/*
 * An exception passes each frame in PyTraceBack_Here, unless the compiler inlined that, as clang
 * does with PGO. So follow every path from the handler of the raise statement. If none calls it,
 * probe instead wherever they open the frame's exception table.
 */
static void place_in_error_path(struct placer *placer)
{
	const struct py_probe_layout *layout = placer->layout;
	const int to_table_size[] = { layout->frame_code, layout->code_handlers,
				      layout->object_size };
	const uint64_t raise = handler_for(placer, PY_OP_RAISE);
	const uint64_t traceback_here = placer->interpreter->traceback_here;

	if (flow__reaches_call(placer->decoder, raise, traceback_here)) {
		add_with_register(placer, PY_PROBES_TRACEBACK, traceback_here, ARCH_FIRST_ARGUMENT);
		return;
	}
	flow__for_each_chain(placer->decoder, raise, to_table_size, ARRAY_SIZE(to_table_size),
			     place_at_table_lookup, placer);
	placer->failed |= !placer->groups[PY_PROBES_RAISE].count;
}

static void place_in_bytecode_loop(struct placer *placer)
{
	const uint64_t *ends = placer->interpreter->generator_ends;
	const uint64_t jit = handler_for(placer, PY_OP_JIT);
	struct site site;

	place_in_error_path(placer);
	place_in_handlers(placer);
	if (place__after_store(placer->decoder, handler_for(placer, PY_OP_BIND), placer->store,
			       &site))
		add_probe(placer, PY_PROBES_BIND, &site, 0);
	if (jit)
		add_with_register(placer, PY_PROBES_JIT, jit, ARCH_STACK_POINTER);
	for (size_t i = 0; i < PY_GENERATOR_ENDS; i++) {
		if (ends[i])
			add_with_register(placer, PY_PROBES_CLOSE, ends[i], ARCH_FIRST_ARGUMENT);
	}
}

static void place_at_frame_exit(uint64_t address, int thread, void *placer)
{
	add_with_register(placer, PY_PROBES_EVALUATED, address, thread);
}

/*
 * 3.10 leaves a frame with `thread->recursion_depth--; thread->frame = frame->f_back`, in whichever
 * order. A probe on a look-alike would find no frame to report, and only cost time.
 */
static void place_in_evaluation(struct placer *placer)
{
	add_with_register(placer, PY_PROBES_EVALUATE, placer->interpreter->evaluate,
			  ARCH_SECOND_ARGUMENT);
	flow__for_each_store_pair(
		placer->decoder, placer->interpreter->evaluate, placer->layout->thread_frame,
		placer->interpreter->layout.thread_depth, place_at_frame_exit, placer);
	placer->failed |= !placer->groups[PY_PROBES_EVALUATED].count;
}

static void add_instance_probe(struct placer *placer, enum py_probe_group group,
			       const struct site *site)
{
	struct py_probe_list *list = &placer->groups[group];

	if (list->count == PY_GROUP_PROBES_MAX)
		placer->failed = true;
	else
		list->items[list->count++] = (struct probe){
			.address = site->address,
			.cookie.instance = { site->hit_kind, (int8_t)site->condition,
					     site->stack_growth },
		};
}

static void place_at_entry(struct placer *placer, enum py_probe_group group, uint64_t function)
{
	struct site site;

	if (place__entry(placer->decoder, function, UINT64_MAX, PLACE_WITH_ARGUMENTS, &site))
		add_instance_probe(placer, group, &site);
	else
		placer->failed = true;
}

/*
 * The first branch of slot_tp_call is for a class that turns out to have no __call__, which no
 * module's does. Where that leads straight out, a probe on it would only cost every call a hit.
 */
static void place_on_instances(struct placer *placer)
{
	struct sites exits = { 0 };
	const uint64_t first_branch =
		flow__first_branch(placer->decoder, placer->interpreter->slot_call);

	place_at_entry(placer, PY_PROBES_INSTANCE_CHANGE, placer->interpreter->slot_setattro);
	place_at_entry(placer, PY_PROBES_INSTANCE_CALL, placer->interpreter->slot_call);
	placer->failed |=
		!body__find_early_exits(placer->decoder, placer->interpreter->slot_call, &exits);
	array__for_each(site, &exits) {
		if (site->address != first_branch || exits.count == 1)
			add_instance_probe(placer, PY_PROBES_INSTANCE_RETURN, site);
	}
	array__free(&exits);
}

int py_probes__place(struct py_probes *probes, const struct py_interpreter *interpreter,
		     struct binary *binary, struct execprof_error *error)
{
	struct decoder *decoder = decoder__new(binary);
	struct placer placer = { probes->groups, decoder, interpreter, &interpreter->layout.probe,
				 interpreter->handlers };

	if (!decoder)
		return error__no_memory(error);
	*probes = (struct py_probes){ .binary = binary,
				      .watch_misses_raises = placer.layout->minor == 11 };
	if (py_layout__has_data_stack(&interpreter->layout))
		place_in_bytecode_loop(&placer);
	else
		place_in_evaluation(&placer);
	add_with_register(&placer, PY_PROBES_CODE_FREED, interpreter->code_dealloc,
			  ARCH_FIRST_ARGUMENT);
	place_on_instances(&placer);
	decoder__free(decoder);
	if (!placer.failed)
		return 0;
	return error__set(
		error,
		"this build of Python %s (%s) is not supported: its machine code does not show where every call begins and ends; use another build",
		interpreter->version, binary->path);
}

static const struct {
	enum tracer_program program;
	enum py_batch batch;
	bool sees_raises; /* it goes with PY_BATCH_CALLS, unless watchpoints miss raises */
} attachments[PY_PROBE_GROUPS] = {
	[PY_PROBES_INSTANCE_CHANGE] = { TRACER_INSTANCE_CHANGE, PY_BATCH_INSTANCES },
	[PY_PROBES_INSTANCE_RETURN] = { TRACER_INSTANCE_RETURN, PY_BATCH_INSTANCES },
	[PY_PROBES_INSTANCE_CALL] = { TRACER_INSTANCE_CALL, PY_BATCH_INSTANCES },
	[PY_PROBES_BIND] = { TRACER_PY_BIND, PY_BATCH_BINDINGS },
	[PY_PROBES_CODE_FREED] = { TRACER_PY_CODE_FREED, PY_BATCH_LASTING },
	[PY_PROBES_JIT] = { TRACER_PY_JIT, PY_BATCH_LASTING },
	[PY_PROBES_CLOSE] = { TRACER_PY_CLOSE, PY_BATCH_RAISES, true },
	[PY_PROBES_TRACEBACK] = { TRACER_PY_TRACEBACK, PY_BATCH_RAISES, true },
	[PY_PROBES_RAISE] = { TRACER_PY_HANDLER, PY_BATCH_RAISES, true },
	/* RERAISE is rare, and it is how an exception leaves a request under torch.no_grad. */
	[PY_PROBES_RERAISE] = { TRACER_PY_HANDLER, PY_BATCH_LASTING, true },
	[PY_PROBES_EVALUATED] = { TRACER_PY_EVALUATED, PY_BATCH_CALLS },
	[PY_PROBES_EVALUATE] = { TRACER_PY_EVALUATE, PY_BATCH_CALLS },
	[PY_PROBES_HANDLERS] = { TRACER_PY_HANDLER, PY_BATCH_CALLS },
};

int py_probes__attach(const struct py_probes *probes, struct tracer *tracer, unsigned int batches,
		      struct execprof_error *error)
{
	for (enum py_probe_group group = 0; group < PY_PROBE_GROUPS; group++) {
		const struct py_probe_list *list = &probes->groups[group];
		struct probe_set set = { probes->binary, list->items, list->count,
					 .batch = attachments[group].batch, probes->placement };

		if (attachments[group].sees_raises && !probes->watch_misses_raises)
			set.batch = PY_BATCH_CALLS;
		if (batches & 1U << set.batch &&
		    tracer__attach(tracer, attachments[group].program, &set, error))
			return -1;
	}
	return 0;
}
