/*
 * The kernels inside an XNNPACK delegate, under the names that ETDump gives them.
 *
 * xnn_invoke_runtime() runs each of a delegate's operators through one call, and that call gets the
 * probe. A kernel ends where the next begins, or where the loop is left, which is how XNNPACK's own
 * profiler counts too.
 *
 * An operator has no name in memory, only enums whose numbers change with each version. Two hidden
 * functions turn those into text, and xnn_get_runtime_profiling_info() shows which they are. BPF
 * copies the start of the operator, and we emulate the two functions on the copy.
 */
#pragma once

#include "native/search.h"

/* What one file has of XNNPACK. A symbol that it lacks has the address 0. */
struct xnnpack_symbols {
	bool has_backend; /* ExecuTorch's; other frameworks have copies of XNNPACK too */
	struct symbol invoke, describe, run, run_with_index;
};

/* A zeroed one, with `runtime` set, is ready. */
struct xnnpack {
	struct runtime *runtime;
	bool by_instruction;
	struct xnnpack_symbols symbols; /* of the file that is being searched */
	struct xnnpack_file *files;	/* those that have probes */
};

void xnnpack__visit(struct xnnpack *xnnpack, const struct symbol *symbol);
void xnnpack__end_search(struct xnnpack *xnnpack, struct search *search);
/* Ends the thread's kernel, if it is in one. */
native_hook_fn xnnpack__end_kernel;
void xnnpack__free(struct xnnpack *xnnpack);
