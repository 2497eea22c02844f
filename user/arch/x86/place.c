/*
 * Chooses the instruction that a probe goes on.
 *
 * The kernel emulates push, nop, and relative jumps and calls. A probe moves forward from the
 * wanted address to the first of those, as long as control must pass straight there and the value
 * that the probe needs is still at hand. To know where that value is, the walk runs each
 * instruction on symbolic values. If no emulated instruction will do, the probe takes the first
 * stepped one.
 */
#include "arch/x86/insn.h"

#define STEPS_MAX 64
#define NO_VALUE 0
#define INITIAL (1ULL << 63)

/* What registers and stack slots hold, as opaque numbers: equal numbers are copies of one value. */
struct values {
	uint64_t registers[X86_REGISTERS];
	struct slot {
		int64_t offset; /* from rsp as it was at the start */
		uint64_t value;
	} slots[STEPS_MAX];
	size_t slot_count;
	uint64_t last;
	int stack_growth;
};

struct goal {
	uint64_t limit;
	enum place_keeping keeping;
	bool wants_value;
	uint64_t value; /* NO_VALUE until the store has been seen */
	struct field_store store;
	uint64_t stored; /* what that store wrote */
	int addend;
};

/* What a place holds at the start has the same number in every walk. Later values count from 1. */
static uint64_t initial_value(int reg)
{
	return INITIAL | reg;
}

static uint64_t initial_slot_value(int64_t offset)
{
	return INITIAL | 1ULL << 32 | (uint32_t)offset;
}

static bool is_slot(const struct x86_operand *operand)
{
	return operand->kind == X86_MEMORY && operand->reg == X86_RSP && !operand->indexed;
}

static struct slot *slot_at(struct values *values, const struct x86_operand *operand)
{
	const int64_t offset = operand->offset - values->stack_growth;
	struct slot *slot = values->slots;

	while (slot < values->slots + values->slot_count && slot->offset != offset)
		slot++;
	if (slot == values->slots + values->slot_count)
		values->slots[values->slot_count++] =
			(struct slot){ offset, initial_slot_value(offset) };
	return slot;
}

static void forget_slots(struct values *values, const struct x86_operand *written)
{
	const int64_t start = written->offset - values->stack_growth;

	for (struct slot *slot = values->slots; slot < values->slots + values->slot_count; slot++) {
		if (written->indexed ||
		    (slot->offset + 8 > start && slot->offset < start + written->size))
			slot->value = ++values->last;
	}
}

static void execute(struct values *values, const struct insn *insn)
{
	uint64_t copied = NO_VALUE;

	if (insn->copies && insn->from.kind == X86_REGISTER)
		copied = values->registers[insn->from.reg];
	else if (insn->copies && is_slot(&insn->from))
		copied = slot_at(values, &insn->from)->value;

	for (int reg = 0; reg < X86_REGISTERS; reg++) {
		if (insn->writes & 1U << reg)
			values->registers[reg] = ++values->last;
	}
	if (insn->stores && insn->to.reg == X86_RSP) {
		slot_at(values, &insn->to); /* or a later load would take it for untouched */
		forget_slots(values, &insn->to);
	}

	if (copied && insn->to.kind == X86_REGISTER)
		values->registers[insn->to.reg] = copied;
	else if (copied && is_slot(&insn->to))
		slot_at(values, &insn->to)->value = copied;
	values->stack_growth += insn->stack_growth;
}

/*
 * Other code may jump in ahead of the site, and it fills only the places that are still in use. A
 * register that has held the value all along is one, and so is a stack slot; a copy may not be.
 */
static bool locate(const struct values *values, uint64_t value, struct site *site)
{
	site->reg = X86_NO_REGISTER;
	for (int reg = 0; reg < X86_REGISTERS; reg++) {
		if (values->registers[reg] != value)
			continue;
		site->reg = reg;
		if (value == initial_value(reg))
			return true;
	}
	for (size_t i = 0; i < values->slot_count; i++) {
		const int64_t offset = values->slots[i].offset + values->stack_growth;

		if (values->slots[i].value == value && offset == (int16_t)offset) {
			site->reg = X86_RSP;
			site->on_stack = true;
			site->offset = (int16_t)offset;
			return true;
		}
	}
	return site->reg != X86_NO_REGISTER;
}

static void look_for_store(struct goal *goal, const struct values *values, const struct insn *insn)
{
	const struct x86_operand *to = &insn->to;

	if (!insn->copies || insn->from.kind != X86_REGISTER || to->kind != X86_MEMORY ||
	    to->reg == X86_NO_REGISTER || to->reg == X86_RSP || to->indexed)
		return;
	goal->stored = values->registers[insn->from.reg];
	if (to->offset == goal->store.offset ||
	    (!to->offset && goal->stored == goal->store.source)) {
		goal->value = values->registers[to->reg];
		goal->addend = (int)to->offset - goal->store.offset;
	}
}

static bool walk(struct decoder *decoder, uint64_t address, struct goal *goal, struct site *site)
{
	struct values values = { .last = NO_VALUE };
	struct insn insn;
	bool found = false;

	for (int reg = 0; reg < X86_REGISTERS; reg++)
		values.registers[reg] = initial_value(reg);
	for (int step = 0; step < STEPS_MAX && address < goal->limit; step++) {
		const bool waiting = goal->wants_value && goal->value == NO_VALUE;
		struct site here;

		if (!x86__decode(decoder, address, &insn))
			break;
		here = insn__site(&insn, CONDITION_ALWAYS, values.stack_growth);
		if (insn.probeable && (insn.emulated || !found) &&
		    (!goal->wants_value || locate(&values, goal->value, &here))) {
			*site = here;
			site->addend = goal->addend;
			found = true;
			if (insn.emulated)
				break;
		}
		if (waiting && insn.flow == X86_JUMP && insn.target) {
			address = insn.target;
			continue;
		}
		if (insn.flow != X86_NEXT || insn.loses_stack ||
		    (goal->keeping >= PLACE_WITH_STACK && insn.stack_growth) ||
		    (goal->keeping >= PLACE_WITH_ARGUMENTS && x86__arguments_among(insn.writes)))
			break;
		if (waiting)
			look_for_store(goal, &values, &insn);
		execute(&values, &insn);
		address = insn.next;
	}
	return found;
}

bool place__entry(struct decoder *decoder, uint64_t address, uint64_t limit,
		  enum place_keeping keeping, struct site *site)
{
	struct goal goal = { limit, keeping, .wants_value = false };

	return walk(decoder, address, &goal, site);
}

bool place__with_register(struct decoder *decoder, uint64_t address, int reg, struct site *site)
{
	struct goal goal = { UINT64_MAX, .wants_value = true, .value = initial_value(reg) };

	return walk(decoder, address, &goal, site);
}

struct field_store place__find_store(struct decoder *decoder, uint64_t address, int offset)
{
	struct goal goal = { UINT64_MAX, .wants_value = true, .store.offset = offset };
	struct field_store store = { .offset = offset };
	struct site site;

	if (walk(decoder, address, &goal, &site)) {
		store.source = goal.stored & INITIAL ? goal.stored : NO_VALUE;
		store.structure = goal.value & INITIAL ? goal.value : NO_VALUE;
	}
	return store;
}

bool place__with_structure(struct decoder *decoder, uint64_t address, struct field_store store,
			   struct site *site)
{
	struct goal goal = { UINT64_MAX, .wants_value = true, .value = store.structure };

	return store.structure && walk(decoder, address, &goal, site);
}

bool place__after_store(struct decoder *decoder, uint64_t address, struct field_store store,
			struct site *site)
{
	struct goal goal = { UINT64_MAX, .wants_value = true, .store = store };

	return walk(decoder, address, &goal, site);
}
