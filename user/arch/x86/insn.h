/* x86-64 instructions, reduced to what placing a probe needs to know. Capstone decodes them. */
#pragma once

#include "arch/arch.h"

/* Registers are numbered by their place in the kernel's pt_regs. */
enum {
	X86_NO_REGISTER = -1,
	X86_RBP = 4,
	X86_R9 = 8,
	X86_R8,
	X86_RAX,
	X86_RCX,
	X86_RDX,
	X86_RSI = ARCH_SECOND_ARGUMENT,
	X86_RDI = ARCH_FIRST_ARGUMENT,
	X86_RSP = ARCH_STACK_POINTER,
	X86_REGISTERS,
};

/* A condition is the low four bits of a jump's opcode: three pick a test, the lowest negates it. */
#define X86_NEGATED(condition) ((condition) ^ 1)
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
	int condition;	 /* for condition__holds() */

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

/* False for an address outside the code, or an instruction that is not known. */
bool x86__decode(struct decoder *decoder, uint64_t address, struct insn *insn);
/* The length of the whole instruction in the VEX or EVEX encoding that begins `code`; or 0. */
size_t x86__vector_length(const uint8_t *code, size_t size);
/* 1 << n for each argument n, from 1, whose register is among these bits of insn.writes. */
uint32_t x86__arguments_among(uint32_t registers);
/* The address of the pointer in `jmp *p(%rip)` or `call *p(%rip)`; 0 for any other instruction. */
uint64_t insn__pointer(const struct insn *insn);
/* The same for the stub of the PLT at `address`, whose jump may follow an endbr64. */
uint64_t x86__stub_pointer(struct decoder *decoder, uint64_t address);
bool insn__is_jump(const struct insn *insn);
struct site insn__site(const struct insn *insn, int condition, int stack_growth);
