/*
 * What the rest of the code must know of the processor, apart from its instructions. This,
 * x86/, bpf/x86.bpf.h and the registers in vmlinux/ are all that a port would write again.
 */
#pragma once

#include <elf.h>

#include "execprof.h"

#ifndef __x86_64__
#error "execprof-bpf works on x86-64 only: it reads that processor's machine code"
#endif

#define MACHINE_NAME "x86-64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_RELATIVE_RELOCATION R_X86_64_RELATIVE
#define MACHINE_SYS_URETPROBE 335 /* Linux 6.11 */

/* Fails unless the kernel runs on this processor too, and not under us in an emulator. */
int machine__check(struct execprof_error *error);
/* Fails under gVisor, which imitates Linux. No privilege and no option of the kernel helps there.
 */
int machine__check_sandbox(struct execprof_error *error);

/* Functions to time probes on, whose first instructions no compiler has had a say in. */
#pragma GCC visibility push(hidden)
void sample_emulated(void);
void sample_stepped(void);
void sample_return(void);
/* Goes on into sample_handler, with a frame in the register of the first argument. */
void sample_python(void);
void sample_handler(void);
#pragma GCC visibility pop

/* As memcpy does a large block, which is the way that an armed watchpoint slows. */
void machine__copy(void *to, const void *from, size_t size);
