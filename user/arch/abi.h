/* Constants of the processor and its ABI. Any folder may include this header: it needs no other. */
#pragma once

#ifdef __x86_64__
#include "arch/x86/abi.h"
#else
#error "execprof-bpf works on x86-64 only: it reads that processor's machine code"
#endif
