/* Following machine code, to find the instructions that do something. */
#pragma once

#include "arch/x86/insn.h"

/*
 * Visits each instruction that control can reach without calls or indirect jumps: once, the nearest
 * first, until `visit` is false or a limit is reached.
 */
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
/* Visits each instruction in the file that has one of these addresses as its `constant`. */
void flow__for_each_mention(struct x86_decoder *decoder, const uint64_t *addresses, size_t count,
			    void (*visit)(const struct insn *insn, void *context), void *context);
/* Where control goes if the next comparison from here finds equality; or 0. */
uint64_t flow__when_equal(struct x86_decoder *decoder, uint64_t address);
/* What a function returns that only loads an address; or 0, as with a decoder that is NULL. */
uint64_t flow__address_returned(struct x86_decoder *decoder, uint64_t address);
/* Whether the instruction that ends at `address` writes to memory. */
bool flow__follows_store(struct x86_decoder *decoder, uint64_t address);
/*
 * Visits each instruction of the function at `address`, in the order of the file, and then those of
 * the other parts that it jumps to. Unlike flow__for_each(), it needs no path to them.
 */
void flow__sweep(struct x86_decoder *decoder, uint64_t address,
		 void (*visit)(const struct insn *insn, void *context), void *context);
