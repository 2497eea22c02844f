/*
 * An interpreter for the few instructions that compilers make of a switch or a table of constants.
 *
 * A library may know an object's name only by a function, and we never run code in the target. So
 * we follow that function here. The file is untrusted: all that its code can reach is the file
 * itself, a copy of the object, and a small stack, and it gets a fixed number of steps.
 */
#include <capstone/capstone.h>
#include <string.h>

#include "arch/callees.h"

#define STEPS_MAX 256
#define INSN_BYTES_MAX 15
#define STACK_BYTES 256
#define STACK_BOTTOM (1ULL << 61)
#define RETURN_ADDRESS (1ULL << 62)

enum flag {
	CARRY = 1 << 0,
	ZERO = 1 << 6,
	SIGN = 1 << 7,
	OVERFLOW = 1 << 11,
};

#define NUMBERED(n)                                                                                \
	{                                                                                          \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                    \
	}
#define LETTERED(x)                                                                                \
	{                                                                                          \
		X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L                   \
	}
#define POINTER(x)                                                                                 \
	{                                                                                          \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                            \
	}

/* Each register, and its lower parts. */
static const x86_reg names[][4] = {
	LETTERED(A),  LETTERED(B),  LETTERED(C),  LETTERED(D),	POINTER(SI),	 POINTER(DI),
	POINTER(BP),  POINTER(SP),  NUMBERED(8),  NUMBERED(9),	NUMBERED(10),	 NUMBERED(11),
	NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15), { X86_REG_RIP },
};

struct machine {
	const struct binary *binary;
	const struct emulated_object *object;
	uint64_t registers[ARRAY_SIZE(names)];
	uint64_t spare; /* stands in for any other register */
	uint32_t flags;
	uint8_t stack[STACK_BYTES];
	bool failed;
};

static uint64_t *register_of(struct machine *machine, unsigned int name)
{
	for (size_t i = 0; name != X86_REG_INVALID && i < ARRAY_SIZE(names); i++) {
		for (size_t part = 0; part < ARRAY_SIZE(names[i]); part++) {
			if (names[i][part] == name)
				return &machine->registers[i];
		}
	}
	machine->failed |= name != X86_REG_INVALID;
	machine->spare = 0;
	return &machine->spare;
}

/* The sizes of operands are in bytes, from 1 to 8. */
static uint64_t cut(uint64_t value, size_t size)
{
	return value & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t extend_sign(uint64_t value, size_t size)
{
	const uint64_t sign = 1ULL << (8 * size - 1);

	return (cut(value, size) ^ sign) - sign;
}

static bool is_within(uint64_t address, size_t size, uint64_t start, size_t length)
{
	return size <= length && address - start <= length - size;
}

static uint64_t load(struct machine *machine, uint64_t address, size_t size)
{
	const struct emulated_object *object = machine->object;
	uint64_t value = 0;

	if (is_within(address, size, STACK_BOTTOM, STACK_BYTES)) {
		memcpy(&value, machine->stack + (address - STACK_BOTTOM), size);
	} else if (is_within(address, size, EMULATED_OBJECT, object->size)) {
		memcpy(&value, object->bytes + (address - EMULATED_OBJECT), size);
		memset(object->used + (address - EMULATED_OBJECT), 0xff, size);
	} else if (size == sizeof(value)) {
		value = binary__import_at(machine->binary, address);
		machine->failed |=
			!value && !binary__read_pointers(machine->binary, address, &value, 1);
	} else {
		machine->failed |= binary__read(machine->binary, address, &value, size) != size;
	}
	return value;
}

static void store(struct machine *machine, uint64_t address, uint64_t value, size_t size)
{
	if (is_within(address, size, STACK_BOTTOM, STACK_BYTES))
		memcpy(machine->stack + (address - STACK_BOTTOM), &value, size);
	else
		machine->failed = true;
}

static uint64_t address_of(struct machine *machine, const cs_x86_op *operand)
{
	const uint64_t base = *register_of(machine, operand->mem.base);

	machine->failed |=
		operand->mem.segment != X86_REG_INVALID && operand->mem.segment != X86_REG_DS;
	return base + *register_of(machine, operand->mem.index) * operand->mem.scale +
	       operand->mem.disp;
}

static uint64_t get(struct machine *machine, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return operand->imm;
	if (operand->type == X86_OP_REG)
		return cut(*register_of(machine, operand->reg), operand->size);
	return load(machine, address_of(machine, operand), operand->size);
}

/* A write of 32 bits clears the register's upper half, and a narrower one keeps the rest. */
static void set(struct machine *machine, const cs_x86_op *operand, uint64_t value)
{
	uint64_t *reg;

	if (operand->type != X86_OP_REG) {
		store(machine, address_of(machine, operand), value, operand->size);
		return;
	}
	reg = register_of(machine, operand->reg);
	*reg = (operand->size < 4 ? *reg - cut(*reg, operand->size) : 0) +
	       cut(value, operand->size);
}

static void push(struct machine *machine, uint64_t value)
{
	store(machine, *register_of(machine, X86_REG_RSP) -= sizeof(value), value, sizeof(value));
}

static uint64_t pop(struct machine *machine)
{
	uint64_t *top = register_of(machine, X86_REG_RSP);

	*top += sizeof(*top);
	return load(machine, *top - sizeof(*top), sizeof(*top));
}

static void calculate(struct machine *machine, unsigned int id, const cs_x86_op *operands)
{
	const size_t size = operands->size;
	const uint64_t sign = 1ULL << (8 * size - 1);
	const uint64_t a = get(machine, operands), b = cut(get(machine, operands + 1), size);
	bool carries = false, overflows = false;
	uint64_t result;

	if (id == X86_INS_ADD) {
		result = cut(a + b, size);
		carries = result < a;
		overflows = ~(a ^ b) & (a ^ result) & sign;
	} else if (id == X86_INS_SUB || id == X86_INS_CMP) {
		result = cut(a - b, size);
		carries = a < b;
		overflows = (a ^ b) & (a ^ result) & sign;
	} else {
		result = id == X86_INS_XOR ? a ^ b : a & b;
	}
	machine->flags =
		CARRY * carries | ZERO * !result | SIGN * !!(result & sign) | OVERFLOW * overflows;
	if (id != X86_INS_CMP && id != X86_INS_TEST)
		set(machine, operands, result);
}

/* A conditional jump or move has its condition in the low four bits of its opcode. */
static void execute_conditional(struct machine *machine, const cs_x86 *insn)
{
	const bool is_long = insn->opcode[0] == 0x0f;
	const int opcode = insn->opcode[is_long];
	const bool holds = condition__holds(opcode & 0xf, machine->flags);

	if ((opcode & 0xf0) == (is_long ? 0x80 : 0x70)) {
		if (holds)
			*register_of(machine, X86_REG_RIP) = insn->operands->imm;
	} else if (is_long && (opcode & 0xf0) == 0x40 && insn->op_count == 2) {
		set(machine, insn->operands, get(machine, &insn->operands[holds]));
	} else {
		machine->failed = true;
	}
}

static bool has_plain_operands(const cs_x86 *insn)
{
	for (int i = 0; i < insn->op_count; i++) {
		if (!insn->operands[i].size || insn->operands[i].size > sizeof(uint64_t))
			return false;
	}
	return true;
}

static void execute(struct machine *machine, const cs_insn *insn)
{
	const cs_x86_op *to = insn->detail->x86.operands, *from = to + 1;
	uint64_t *next = register_of(machine, X86_REG_RIP), target;

	switch (insn->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
		break;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
		set(machine, to, get(machine, from));
		break;
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		set(machine, to, extend_sign(get(machine, from), from->size));
		break;
	case X86_INS_CDQE:
		*register_of(machine, X86_REG_RAX) =
			extend_sign(*register_of(machine, X86_REG_RAX), 4);
		break;
	case X86_INS_LEA:
		set(machine, to, address_of(machine, from));
		break;
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_CMP:
	case X86_INS_AND:
	case X86_INS_XOR:
	case X86_INS_TEST:
		calculate(machine, insn->id, to);
		break;
	case X86_INS_PUSH:
		push(machine, get(machine, to));
		break;
	case X86_INS_POP:
		set(machine, to, pop(machine));
		break;
	case X86_INS_CALL:
	case X86_INS_JMP:
		target = get(machine, to);
		if (insn->id == X86_INS_CALL)
			push(machine, *next);
		*next = target;
		break;
	case X86_INS_RET:
		*next = pop(machine);
		break;
	default:
		execute_conditional(machine, &insn->detail->x86);
	}
}

static void step(struct machine *machine, csh capstone, cs_insn *insn)
{
	uint64_t *next = register_of(machine, X86_REG_RIP);
	uint8_t code[INSN_BYTES_MAX];
	const uint8_t *bytes = code;
	size_t size = binary__read(machine->binary, *next, code, sizeof(code));

	if (cs_disasm_iter(capstone, &bytes, &size, next, insn) &&
	    has_plain_operands(&insn->detail->x86))
		execute(machine, insn);
	else
		machine->failed = true;
}

bool function__emulate(const struct binary *binary, uint64_t address, uint64_t argument,
		       const struct emulated_object *object, uint64_t *result)
{
	struct machine machine = { binary, object };
	uint64_t *next = register_of(&machine, X86_REG_RIP);
	cs_insn *insn;
	csh capstone;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
		return false;
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
	insn = cs_malloc(capstone);
	*next = address;
	*register_of(&machine, X86_REG_RDI) = argument;
	*register_of(&machine, X86_REG_RSP) = STACK_BOTTOM + STACK_BYTES;
	push(&machine, RETURN_ADDRESS);
	for (int i = 0; insn && i < STEPS_MAX && !machine.failed && *next != RETURN_ADDRESS; i++)
		step(&machine, capstone, insn);
	if (insn)
		cs_free(insn, 1);
	cs_close(&capstone);
	*result = *register_of(&machine, X86_REG_RAX);
	return !machine.failed && *next == RETURN_ADDRESS;
}
