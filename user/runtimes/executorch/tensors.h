/* --dump-tensors: the pages that bpf/dump.bpf.h fills, as tensors. */
#pragma once

#include "attach/tracer.h"

struct tensor_type {
	const char *name;  /* PyTorch's; NULL for one that is not known */
	const char *numpy; /* as a .npy file describes it; NULL for bfloat16, which NumPy lacks */
	uint8_t bytes;
};

struct tensor {
	const struct dumped_tensor *header; /* its sizes and counts have been checked */
	const struct tensor_type *type;
	const void *data;
	uint64_t elements; /* that were copied, in the order of memory */
	size_t ordinal;	   /* among those of its instruction, or the method's outputs */
	bool is_alone;	   /* its instruction made no other */
};

/* The tensors last as long as the tracer. */
struct tensors {
	ARRAY(struct tensor) list;
	uint64_t left_out;
	bool is_whole; /* the execution has ended */
};

/* The next execution to begin is dumped, with up to `limit` bytes of each tensor. */
void tensors__arm(struct dump *dump, uint64_t limit);
/* False when out of memory. */
bool tensors__read(struct tensors *tensors, const struct dump *dump, const char *pages);

/* These add to a text: "0007", and "aten::add.out". */
void instruction__add_position(const struct instruction_name *what, char *out, size_t size);
void instruction__add_name(const struct instruction_name *what, char *out, size_t size);
