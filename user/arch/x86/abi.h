/* The constants of arch/abi.h, for x86-64. */
#pragma once

#include <elf.h>

#define ARCH_NAME "x86-64"
#define ARCH_UNAME "x86_64"
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_RELATIVE_RELOCATION R_X86_64_RELATIVE
#define ARCH_SYS_URETPROBE 335	    /* Linux 6.11 */
#define ARCH_RETURN_ADDRESS_BYTES 8 /* what a call pushes on the stack */

/* A register's number is its index among the words of the kernel's pt_regs. */
#define ARCH_FIRST_ARGUMENT 14
#define ARCH_SECOND_ARGUMENT 13
#define ARCH_STACK_POINTER 19
