#include "arch/x86/insn.h"

#include <capstone/capstone.h>
#include <string.h>

#define INSN_BYTES_MAX 15

struct decoder {
	const struct binary *binary;
	csh capstone;
	cs_insn insn;
	cs_detail detail;
	uint64_t window_start;
	size_t window_size;
	uint8_t window[4096];
};

#define NUMBERED(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B
#define LETTERED(x) X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H
#define POINTER(x) X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L

static const x86_reg register_names[X86_REGISTERS][5] = {
	{ NUMBERED(15) }, { NUMBERED(14) }, { NUMBERED(13) }, { NUMBERED(12) },
	{ POINTER(BP) },  { LETTERED(B) },  { NUMBERED(11) }, { NUMBERED(10) },
	{ NUMBERED(9) },  { NUMBERED(8) },  { LETTERED(A) },  { LETTERED(C) },
	{ LETTERED(D) },  { POINTER(SI) },  { POINTER(DI) },  [X86_RSP] = { POINTER(SP) },
};

static int register_number(unsigned int name)
{
	for (int number = 0; name != X86_REG_INVALID && number < X86_REGISTERS; number++) {
		for (size_t i = 0; i < ARRAY_SIZE(register_names[0]); i++) {
			if (register_names[number][i] == name)
				return number;
		}
	}
	return X86_NO_REGISTER;
}

struct decoder *decoder__new(const struct binary *binary)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder || cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) != CS_ERR_OK) {
		free(decoder);
		return NULL;
	}
	cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->binary = binary;
	decoder->insn.detail = &decoder->detail;
	return decoder;
}

void decoder__free(struct decoder *decoder)
{
	if (decoder)
		cs_close(&decoder->capstone);
	free(decoder);
}

const struct binary *decoder__binary(const struct decoder *decoder)
{
	return decoder->binary;
}

static struct x86_operand operand_of(const cs_x86 *detail, int index)
{
	struct x86_operand operand = { .kind = X86_OTHER, .reg = X86_NO_REGISTER };
	const cs_x86_op *raw = &detail->operands[index];

	if (index >= detail->op_count)
		return operand;
	operand.size = raw->size;
	if (raw->type == X86_OP_REG && register_number(raw->reg) != X86_NO_REGISTER) {
		operand.kind = X86_REGISTER;
		operand.reg = register_number(raw->reg);
	} else if (raw->type == X86_OP_MEM && raw->mem.segment == X86_REG_INVALID) {
		operand.kind = X86_MEMORY;
		operand.reg = register_number(raw->mem.base);
		operand.indexed = raw->mem.index != X86_REG_INVALID;
		operand.offset = raw->mem.disp;
	}
	return operand;
}

static enum x86_flow flow_of(csh capstone, const cs_insn *raw)
{
	switch (raw->id) {
	case X86_INS_JMP:
		return X86_JUMP;
	case X86_INS_CALL:
		return X86_CALL;
	case X86_INS_RET:
		return X86_RETURN;
	case X86_INS_SYSCALL:
		return X86_SYSCALL;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
		return X86_BRANCH;
	case X86_INS_HLT:
	case X86_INS_INT:
	case X86_INS_INT3:
	case X86_INS_LCALL:
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_UD2:
		return X86_TRAP;
	default:
		return cs_insn_group(capstone, raw, CS_GRP_JUMP) ? X86_BRANCH : X86_NEXT;
	}
}

/*
 * Decides what the kernel's arch/x86/kernel/uprobes.c makes of the bytes. The kernel refuses lock
 * and most segment prefixes, and has taken vector instructions for jumps and xchg for nop. Newer
 * kernels turn a long nop into a call, which overwrites the stack's red zone.
 */
static void classify_bytes(struct insn *insn, const cs_insn *raw)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0, 0x64,
					    0x65, 0x66, 0x67, 0xf2, 0xf3 };
	static const uint8_t vector_escapes[] = { 0x62, 0x8f, 0xc4, 0xc5 };
	const uint8_t *code = raw->bytes, *last = code + raw->size - 1;
	bool refused = false, prefixed, push;

	for (; code < last && memchr(prefixes, *code, sizeof(prefixes)); code++) {
		refused |= memchr(prefixes, *code, 5) || (*code == 0x66 && insn->flow != X86_NEXT);
		insn->untracked |= *code == 0x3e;
	}
	prefixed = code != raw->bytes;
	push = (code[*code == 0x41] & 0xf8) == 0x50;
	if (code < last && (*code & 0xf0) == 0x40) /* REX */
		code++;
	if (insn->flow == X86_BRANCH && (*code == 0x0f || (*code & 0xf0) == 0x70))
		insn->condition = code[*code == 0x0f] & 0x0f;

	refused |= memchr(vector_escapes, *code, sizeof(vector_escapes)) ||
		   ((*code == 0x90 || raw->id == X86_INS_NOP) && raw->size > 1);
	insn->probeable = !refused && insn->flow != X86_TRAP && insn->flow != X86_SYSCALL;
	insn->emulated = insn->probeable && ((push && !prefixed) || *code == 0x90 ||
					     insn->condition != CONDITION_ALWAYS ||
					     (insn->target && insn->flow != X86_BRANCH));
}

static void find_writes(struct insn *insn, csh capstone, const cs_insn *raw)
{
	const bool only_reads = raw->id == X86_INS_CMP || raw->id == X86_INS_TEST ||
				raw->id == X86_INS_PUSH || insn->flow != X86_NEXT;
	uint8_t read_count, written_count;
	cs_regs read, written;

	if (cs_regs_access(capstone, raw, read, &read_count, written, &written_count)) {
		insn->writes = ~0U;
		return;
	}
	for (int i = 0; i < written_count; i++) {
		if (register_number(written[i]) != X86_NO_REGISTER)
			insn->writes |= 1U << register_number(written[i]);
	}
	/* Capstone's tables have holes, so do not take its word that a destination is safe. */
	if (!only_reads && insn->to.kind == X86_REGISTER)
		insn->writes |= 1U << insn->to.reg;
	insn->stores = !only_reads && insn->to.kind == X86_MEMORY;
}

static void find_stack_growth(struct insn *insn, const cs_insn *raw)
{
	const cs_x86_op *amount = &raw->detail->x86.operands[1];
	const bool to_rsp = insn->to.kind == X86_REGISTER && insn->to.reg == X86_RSP;

	if (!(insn->writes & 1U << X86_RSP) || insn->flow != X86_NEXT)
		return;
	if (raw->id == X86_INS_PUSH)
		insn->stack_growth = 8;
	else if (raw->id == X86_INS_POP && !to_rsp)
		insn->stack_growth = -8;
	else if ((raw->id == X86_INS_SUB || raw->id == X86_INS_ADD) && amount->type == X86_OP_IMM &&
		 amount->imm > -(1 << 24) && amount->imm < 1 << 24)
		insn->stack_growth = (int)(raw->id == X86_INS_SUB ? amount->imm : -amount->imm);
	else
		insn->loses_stack = true;
}

static bool disassemble(struct decoder *decoder, uint64_t address)
{
	const uint8_t *code;
	size_t size;

	if (address < decoder->window_start ||
	    address - decoder->window_start + INSN_BYTES_MAX > decoder->window_size) {
		decoder->window_start = address;
		decoder->window_size = binary__read(decoder->binary, address, decoder->window,
						    sizeof(decoder->window));
	}
	code = decoder->window + (address - decoder->window_start);
	size = decoder->window + decoder->window_size - code;
	return cs_disasm_iter(decoder->capstone, &code, &size, &address, &decoder->insn);
}

/* For an instruction that Capstone does not know, and that may thus change any register. */
static bool step_over(const struct decoder *decoder, uint64_t address, struct insn *insn)
{
	const size_t into = address - decoder->window_start;
	const size_t length =
		x86__vector_length(decoder->window + into, decoder->window_size - into);
	const struct x86_operand unknown = { .kind = X86_OTHER, .reg = X86_NO_REGISTER };

	*insn = (struct insn){ address,	       address + length,    .condition = CONDITION_ALWAYS,
			       .writes = ~0U,  .loses_stack = true, .to = unknown,
			       .from = unknown };
	return length;
}

bool x86__decode(struct decoder *decoder, uint64_t address, struct insn *insn)
{
	const cs_insn *raw = &decoder->insn;
	const cs_x86 *detail = &raw->detail->x86;

	if (!binary__is_code(decoder->binary, address))
		return false;
	if (!disassemble(decoder, address))
		return step_over(decoder, address, insn);
	*insn = (struct insn){
		.address = address,
		.next = address + raw->size,
		.flow = flow_of(decoder->capstone, raw),
		.condition = CONDITION_ALWAYS,
		.to = operand_of(detail, 0),
		.from = operand_of(detail, 1),
	};
	if ((insn->flow == X86_JUMP || insn->flow == X86_BRANCH || insn->flow == X86_CALL) &&
	    detail->operands[0].type == X86_OP_IMM)
		insn->target = detail->operands[0].imm;
	if (detail->op_count == 2 && detail->operands[1].type == X86_OP_IMM)
		insn->constant = detail->operands[1].imm;
	else if (raw->id == X86_INS_LEA && detail->operands[1].mem.base == X86_REG_RIP)
		insn->constant = insn->next + detail->operands[1].mem.disp;
	insn->pads = raw->id == X86_INS_NOP;
	insn->compares = raw->id == X86_INS_CMP;
	insn->copies = raw->id == X86_INS_MOV && insn->to.size == 8 && insn->from.size == 8;
	insn->adds = raw->id == X86_INS_ADD && insn->to.kind == X86_REGISTER &&
		     insn->from.kind == X86_REGISTER;
	classify_bytes(insn, raw);
	find_writes(insn, decoder->capstone, raw);
	find_stack_growth(insn, raw);
	return true;
}

uint32_t x86__arguments_among(uint32_t registers)
{
	static const int order[] = { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 };
	uint32_t arguments = 0;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		arguments |= (registers >> order[i] & 1) << (i + 1);
	return arguments;
}

bool insn__is_jump(const struct insn *insn)
{
	return insn->flow == X86_JUMP || insn->flow == X86_BRANCH;
}

uint64_t insn__pointer(const struct insn *insn)
{
	const struct x86_operand *via = &insn->to;

	if ((insn->flow != X86_JUMP && insn->flow != X86_CALL) || via->kind != X86_MEMORY ||
	    via->reg != X86_NO_REGISTER || via->indexed)
		return 0;
	return insn->next + via->offset;
}

uint64_t x86__stub_pointer(struct decoder *decoder, uint64_t address)
{
	struct insn insn;

	if (!x86__decode(decoder, address, &insn) ||
	    (insn.flow == X86_NEXT && !x86__decode(decoder, insn.next, &insn)))
		return 0;
	return insn__pointer(&insn);
}

struct site insn__site(const struct insn *insn, int condition, int stack_growth)
{
	return (struct site){ insn->address, insn->emulated ? HIT_EMULATED : HIT_STEPPED, condition,
			      stack_growth };
}

bool condition__holds(int condition, uint32_t flags)
{
	const bool carry = flags & 1U << 0, parity = flags & 1U << 2, zero = flags & 1U << 6;
	const bool sign = flags & 1U << 7, overflow = flags & 1U << 11, less = sign != overflow;
	const bool tests[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	return condition == CONDITION_ALWAYS || tests[condition >> 1] != (condition & 1);
}
