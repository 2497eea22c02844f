#include "pytrace/py_places.h"

#include <string.h>

#include "arch/x86/exits.h"
#include "arch/x86/flow.h"
#include "arch/x86/place.h"

#define NEAR_INSNS 8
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
	struct x86_decoder *decoder;
	const struct py_interpreter *interpreter;
	const struct py_probe_layout *layout;
	struct field_store store;
	bool failed;
	bool calls_traceback;
	struct insn recent[NEAR_INSNS]; /* the latest first */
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

	for (size_t opcode = 0; opcode < ARRAY_SIZE(placer->interpreter->handlers); opcode++) {
		const struct field_store store = place__find_store(
			placer->decoder, placer->interpreter->handlers[opcode], usual.offset);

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
		 (role == PY_OP_YIELD && entry == placer->interpreter->handlers[opcode] &&
		  place__with_structure(placer->decoder, entry, placer->store, &site));
	add_probe(placer, handled[role].group, placed ? &site : NULL, handled[role].steps);
}

static void place_in_copy(const struct insn *mention, void *context)
{
	struct placer *placer = context;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(placer->interpreter->handlers); opcode++) {
		if (placer->interpreter->handlers[opcode] == mention->constant)
			place_in_handler(placer, opcode,
					 flow__when_equal(placer->decoder, mention->address));
	}
}

/*
 * Where each handler is a function, an optimiser with a profile compares the next one's address
 * with the likeliest, and may then run a copy of that one in line.
 */
static void place_in_copies(struct placer *placer)
{
	const struct binary *binary = x86_decoder__binary(placer->decoder);
	uint64_t functions[ARRAY_SIZE(placer->interpreter->handlers)], start, size;
	size_t count = 0;

	for (size_t opcode = 0; opcode < ARRAY_SIZE(functions); opcode++) {
		const uint64_t handler = placer->interpreter->handlers[opcode];

		if (handled[placer->layout->opcode_roles[opcode]].steps &&
		    binary__function_at(binary, handler, &start, &size) && start == handler &&
		    size <= HANDLER_BYTES_MAX)
			functions[count++] = handler;
	}
	if (count)
		flow__for_each_mention(placer->decoder, functions, count, place_in_copy, placer);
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
	for (size_t opcode = 0; opcode < ARRAY_SIZE(placer->interpreter->handlers); opcode++)
		place_in_handler(placer, opcode, placer->interpreter->handlers[opcode]);
	place_in_copies(placer);
	qsort(list->items, list->count, sizeof(list->items[0]), by_order_of_attaching);
}

static uint64_t handler_for(const struct placer *placer, enum py_opcode_role role)
{
	const uint8_t *roles = placer->layout->opcode_roles;
	const uint8_t *found = memchr(roles, role, sizeof(placer->layout->opcode_roles));

	return found ? placer->interpreter->handlers[found - roles] : 0;
}

static bool look_at_error_path(const struct insn *insn, void *context)
{
	struct placer *placer = context;
	const struct py_probe_layout *layout = placer->layout;
	const int to_table_size[] = { layout->frame_code, layout->code_handlers,
				      layout->object_size };

	if (flow__loads_chain(placer->decoder, insn, to_table_size, ARRAY_SIZE(to_table_size)))
		add_with_register(placer, PY_PROBES_RAISE, insn->address, insn->from.reg);
	placer->calls_traceback =
		flow__calls(placer->decoder, insn, placer->interpreter->traceback_here);
	return !placer->calls_traceback;
}

/*
 * An exception passes each frame in PyTraceBack_Here, unless the compiler inlined that, as clang
 * does with PGO. So follow every path from the handler of the raise statement. If none calls it,
 * probe instead wherever they open the frame's exception table.
 */
static void place_in_error_path(struct placer *placer)
{
	struct py_probe_list *inlined = &placer->groups[PY_PROBES_RAISE];

	flow__for_each(placer->decoder, handler_for(placer, PY_OP_RAISE), look_at_error_path,
		       placer);
	if (!placer->calls_traceback) {
		placer->failed |= !inlined->count;
		return;
	}
	inlined->count = 0;
	placer->failed = false;
	add_with_register(placer, PY_PROBES_TRACEBACK, placer->interpreter->traceback_here,
			  X86_RDI);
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
		add_with_register(placer, PY_PROBES_JIT, jit, X86_RSP);
	for (size_t i = 0; i < PY_GENERATOR_ENDS; i++) {
		if (ends[i])
			add_with_register(placer, PY_PROBES_CLOSE, ends[i], X86_RDI);
	}
}

static bool is_field(const struct x86_operand *operand, int offset, int size)
{
	return operand->kind == X86_MEMORY && operand->reg != X86_NO_REGISTER &&
	       operand->reg != X86_RSP && !operand->indexed && operand->offset == offset &&
	       operand->size == size;
}

/*
 * 3.10 leaves a frame with `thread->recursion_depth--; thread->frame = frame->f_back`, in whichever
 * order. A probe on a look-alike would find no frame to report, and only cost time.
 */
static void look_for_exit(const struct insn *insn, void *context)
{
	struct placer *placer = context;
	const struct insn *store = NULL, *depth = NULL;

	memmove(placer->recent + 1, placer->recent, sizeof(placer->recent) - sizeof(*insn));
	placer->recent[0] = *insn;
	for (const struct insn *near = placer->recent;
	     near < placer->recent + NEAR_INSNS && near->flow == X86_NEXT; near++) {
		if (near->copies && is_field(&near->to, placer->layout->thread_frame, 8))
			store = near;
		if (near->stores &&
		    is_field(&near->to, placer->interpreter->layout.thread_depth, 4))
			depth = near;
		if (store && depth && store->to.reg == depth->to.reg &&
		    (store == placer->recent || depth == placer->recent)) {
			add_with_register(placer, PY_PROBES_EVALUATED, store->next, store->to.reg);
			return;
		}
	}
}

static void place_in_evaluation(struct placer *placer)
{
	add_with_register(placer, PY_PROBES_EVALUATE, placer->interpreter->evaluate, X86_RSI);
	flow__sweep(placer->decoder, placer->interpreter->evaluate, look_for_exit, placer);
	placer->failed |= !placer->groups[PY_PROBES_EVALUATED].count;
}

static void add_instance_probe(struct placer *placer, enum py_probe_group group,
			       const struct exit_site *site)
{
	struct py_probe_list *list = &placer->groups[group];

	if (list->count == PY_GROUP_PROBES_MAX)
		placer->failed = true;
	else
		list->items[list->count++] = (struct probe){
			.address = site->address,
			.cookie.instance = { site->hit_kind, (int8_t)site->condition, site->depth },
		};
}

static void place_at_entry(struct placer *placer, enum py_probe_group group, uint64_t function)
{
	struct site site;

	if (place__entry(placer->decoder, function, UINT64_MAX, PLACE_WITH_ARGUMENTS, &site))
		add_instance_probe(placer, group,
				   &(struct exit_site){ site.address, site.hit_kind, X86_ALWAYS });
	else
		placer->failed = true;
}

static bool find_branch(const struct insn *insn, void *address)
{
	*(uint64_t *)address = insn->address;
	return insn->flow != X86_BRANCH;
}

/*
 * The first branch of slot_tp_call is for a class that turns out to have no __call__, which no
 * module's does. Where that leads straight out, a probe on it would only cost every call a hit.
 */
static void place_on_instances(struct placer *placer)
{
	struct exit_sites exits = { 0 };
	uint64_t first_branch = 0;

	place_at_entry(placer, PY_PROBES_INSTANCE_CHANGE, placer->interpreter->slot_setattro);
	place_at_entry(placer, PY_PROBES_INSTANCE_CALL, placer->interpreter->slot_call);
	placer->failed |=
		!exit_sites__find(&exits, placer->decoder, placer->interpreter->slot_call);
	flow__for_each(placer->decoder, placer->interpreter->slot_call, find_branch, &first_branch);
	array__for_each(site, &exits) {
		if (site->address != first_branch || exits.count == 1)
			add_instance_probe(placer, PY_PROBES_INSTANCE_RETURN, site);
	}
	array__free(&exits);
}

bool py_places__find(struct x86_decoder *decoder, const struct py_interpreter *interpreter,
		     struct py_probe_list groups[PY_PROBE_GROUPS])
{
	struct placer placer = { groups, decoder, interpreter, &interpreter->layout.probe };

	if (py_layout__has_data_stack(&interpreter->layout))
		place_in_bytecode_loop(&placer);
	else
		place_in_evaluation(&placer);
	add_with_register(&placer, PY_PROBES_CODE_FREED, interpreter->code_dealloc, X86_RDI);
	place_on_instances(&placer);
	return !placer.failed;
}
