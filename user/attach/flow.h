/* The code that control can reach from an address, without following calls or indirect jumps. */
#pragma once

#include "attach/x86.h"

/* Visits each instruction once, the nearest first, until `visit` is false or a limit is reached. */
void flow__for_each(struct x86_decoder *decoder, uint64_t address,
		    bool (*visit)(const struct insn *insn, void *context), void *context);
/* Whether a call goes to `function`: directly, or through a stub or a pointer of the loader's. */
bool flow__calls(struct x86_decoder *decoder, const struct insn *call, uint64_t function);
/*
 * Whether this load and the straight code after it follow a chain of pointers, at these offsets one
 * after another, as p->a->b->c does.
 */
bool flow__loads_chain(struct x86_decoder *decoder, const struct insn *load, const int *offsets,
		       size_t count);
