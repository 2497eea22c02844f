/* All that the programs know of the processor and its calling convention. */
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#define REGISTER_ARGUMENTS 6
/* For an array's initialiser: the registers that a function keeps for its caller. */
#define SAVED_REGISTERS(regs)                                                                      \
	(regs)->bx, (regs)->bp, (regs)->r12, (regs)->r13, (regs)->r14, (regs)->r15

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->ip;
}

/* At a function's entry, points at the return address, which the further arguments follow. */
static __always_inline __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

/* Points at the caller's frame pointer, which the return address follows. */
static __always_inline __u64 frame_pointer(const struct pt_regs *regs)
{
	return regs->bp;
}

static __always_inline __u64 condition_flags(const struct pt_regs *regs)
{
	return regs->flags;
}

static __always_inline __u64 return_value(const struct pt_regs *regs)
{
	return regs->ax;
}

/* `word` counts from 1. */
static __always_inline __u64 register_argument(const struct pt_regs *ctx, __u8 word)
{
	/* All are loaded, since the verifier allows no arithmetic on the context. */
	const volatile struct pt_regs *regs = ctx;
	const __u64 di = regs->di, si = regs->si, dx = regs->dx;
	const __u64 cx = regs->cx, r8 = regs->r8, r9 = regs->r9;

	return word == 1   ? di
	       : word == 2 ? si
	       : word == 3 ? dx
	       : word == 4 ? cx
	       : word == 5 ? r8
			   : r9;
}

/* The address that a thread is waiting on, given its registers at a system call; or 0. */
static __always_inline __u64 futex_of(const struct pt_regs *regs)
{
	const __u64 futex_call = 202;

	return regs->orig_ax == futex_call ? regs->di : 0;
}

/* The thread's pthread_t. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

/* Whether the thread was interrupted in a `rep movs` or a `rep stos`. */
static __always_inline bool is_copying(const struct pt_regs *regs)
{
	const __u8 rep = 0xf3, rex_w = 0x48, movs = 0xa4, stos = 0xaa;
	const __u64 ip = regs->ip;
	__u8 code[3], opcode;

	if ((__s64)ip < 0)
		bpf_probe_read_kernel(code, sizeof(code), (const void *)ip);
	else
		bpf_probe_read_user(code, sizeof(code), (const void *)ip);
	opcode = (code[1] == rex_w ? code[2] : code[1]) & ~1;
	return code[0] == rep && (opcode == movs || opcode == stos);
}

#define ADDRESS_GETTER_BYTES 16

/* What a function returns that only loads an address, perhaps within a frame of its own; or 0. */
static __always_inline __u64 address_returned_by(const __u8 code[ADDRESS_GETTER_BYTES],
						 __u64 function)
{
	for (int at = 0; at <= 4; at += 4) {
		const __u8 *insn = code + at;
		__u64 operand = 0;

		for (int i = 9; i >= 2; i--)
			operand = operand << 8 | insn[i];
		if (insn[0] == 0x48 && insn[1] == 0xb8) /* movabs $operand, %rax */
			return operand;
		if (insn[0] == 0x48 && insn[1] == 0x8d && insn[2] == 0x05) /* lea n(%rip), %rax */
			return function + at + 7 + (__s32)(operand >> 8);
	}
	return 0;
}
