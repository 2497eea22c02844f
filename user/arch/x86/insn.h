/* x86-64 instructions, reduced to what placing a probe needs to know. Capstone decodes them. */
#pragma once

#include "target/binary.h"

/* Registers are numbered by their place in the kernel's pt_regs. */
enum {
	X86_NO_REGISTER = -1,
	X86_RBP = 4,
	X86_R8 = 9,
	X86_RAX = 10,
	X86_RSI = 13,
	X86_RDI = 14,
	X86_RSP = 19,
	X86_REGISTERS,
};

/* r9, r8, rcx, rdx, rsi and rdi, as in insn.writes. */
#define X86_ARGUMENTS (1U << 8 | 1U << 9 | 1U << 11 | 1U << 12 | 1U << X86_RSI | 1U << X86_RDI)

#define X86_ALWAYS (-1)
#define X86_IF_EQUAL 4
#define X86_IF_NOT_EQUAL 5

enum x86_flow {
	X86_NEXT,
	X86_JUMP,
	X86_BRANCH, /* a conditional jump */
	X86_CALL,
	X86_RETURN,
	X86_SYSCALL,
	X86_TRAP,
};

struct x86_operand {
	enum {
		X86_OTHER,
		X86_REGISTER,
		X86_MEMORY,
	} kind;
	int reg; /* for memory, the base */
	bool indexed;
	int size;
	int64_t offset;
};

struct insn {
	uint64_t address;
	uint64_t next;
	enum x86_flow flow;
	uint64_t target; /* 0 if indirect */
	int condition;	 /* for x86__is_taken() */

	bool probeable; /* every kernel handles a breakpoint here, and gets it right */
	bool emulated;	/* ... and needs no single step to do so */

	uint64_t constant; /* an immediate, or the address that a lea makes from rip; else 0 */
	bool pads;	   /* a nop */
	bool compares;
	bool copies;	  /* a mov of 64 bits */
	bool adds;	  /* the sum of two registers */
	bool untracked;	  /* notrack: compilers put it on the jump of a switch */
	bool stores;	  /* it may write to memory through `to` */
	uint32_t writes;  /* 1 << register, for each that it may change */
	bool loses_stack; /* it changes rsp by an amount that the code does not show */
	int stack_growth;
	struct x86_operand to, from;
};

struct x86_decoder;

struct x86_decoder *x86_decoder__new(const struct binary *binary);
void x86_decoder__free(struct x86_decoder *decoder);
const struct binary *x86_decoder__binary(const struct x86_decoder *decoder);
/* False for an address outside the code, or an instruction that is not known. */
bool x86__decode(struct x86_decoder *decoder, uint64_t address, struct insn *insn);
/* Whether a jump with this condition is taken under these processor flags. */
bool x86__is_taken(int condition, uint32_t flags);
