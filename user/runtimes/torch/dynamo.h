/* Dynamo, the compiler behind torch.compile: whether it is in use, and its record of a compile. */
#pragma once

#include "cpython/code.h"

#define DYNAMO_MODULE "torch._dynamo.eval_frame"
#define DYNAMO_UTILS "torch._dynamo.utils"
#define DYNAMO_REASON_MAX 512

/* Zeroed until Dynamo is found. */
struct dynamo {
	uint64_t backends; /* a dict that gets an entry for each call of torch.compile */
	uint64_t backends_counted;
	uint64_t compiler; /* the code of the function that compiles one frame */
	bool seen; /* a compile was, which is all that shows it after torch._dynamo.reset() */
	bool is_expected; /* the process has imported a compiler that is built on Dynamo */
	bool in_use;
	uint64_t utils;
};

#define DYNAMO_COMPILER "_compile" /* its first argument is the code that it compiles */

bool dynamo__is_compiler(const struct py_function_name *name);
/* Given DYNAMO_MODULE. Call it again until there is a compiler: it may still be importing. */
void dynamo__find(struct dynamo *dynamo, const struct py_runtime *py, uint64_t module);
/* Returns true once, when torch.compile has come into use. It mostly reads one word. */
bool dynamo__poll(struct dynamo *dynamo, const struct py_runtime *py);
/* Whether any compile has begun. */
bool dynamo__has_compiled(const struct py_runtime *py);

struct dynamo_record {
	bool failed;
	bool recompile;
	char reason[DYNAMO_REASON_MAX]; /* the first line of why it failed, or else recompiled */
};

/*
 * Reads the record of the first compile that began between these times of CLOCK_REALTIME. False if
 * Dynamo has kept none.
 */
bool dynamo__recall(struct dynamo *dynamo, const struct py_runtime *py, uint64_t from_ns,
		    uint64_t until_ns, struct dynamo_record *record);
