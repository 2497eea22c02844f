/* Decides which of the target's code objects matter, and remembers those. */
#pragma once

#include "collect/stats.h"
#include "cpython/code.h"
#include "presets/pattern.h"
#include "presets/presets.h"
#include "protocol.h"
#include "pipeline/arguments.h"
#include "pipeline/needs.h"

struct py_code_use {
	struct label *label;	      /* from a pattern */
	const struct argument *namer; /* the pattern's, which completes the label at each call */
	const struct rule *rule;      /* from the preset, by its own name */
	bool wrapper;		      /* the preset may want it by the name of what it wraps */
	bool stands_in;		      /* or by the identity of its function */
	bool resumable;
	bool awaits;
	uint64_t async_generator; /* its address, if it is one */
	bool compiles;
	char *callee_name; /* set once a pipeline may have called it directly */
	uint32_t serial;
	enum py_verdict verdict;
	struct py_bytes handlers;
};

struct py_codes {
	struct stats *stats;
	const struct py_runtime *py;
	struct patterns *patterns;
	const struct presets *presets; /* or NULL */

	struct py_needs *needs;
	const struct map *stand_ins; /* a set of code objects; or NULL */
	struct arguments *arguments;
	bool traces_compiles;
	struct map by_serial;
	bool late; /* the functions being labelled were defined before the probes worked */
};

/* The first pattern that matches a function, or NULL. All of them take note of it. */
const struct pattern *py_codes__match(struct py_codes *codes, const struct py_function_name *name);
/* The label that the pattern gives a function. The function is added to the needs. */
struct label *py_codes__label(struct py_codes *codes, const struct pattern *pattern,
			      const struct py_function_name *name, uint64_t code);
/* Fills in all but the handlers and the callee's name. Returns whether any call can matter. */
bool py_codes__classify(struct py_codes *codes, const struct py_function_name *name, uint64_t code,
			uint32_t flags, bool wrapper, struct py_code_use *use);
/* Takes in an introduction. Returns whether any call can matter, and not only a pipeline's. */
bool py_codes__learn(struct py_codes *codes, const struct py_code_event *event);
/* What is known of a code object, or NULL if its calls do not matter. */
struct py_code_use *py_codes__find(const struct py_codes *codes, uint32_t serial);
void py_codes__forget(struct py_codes *codes, uint32_t serial);
void py_codes__clear(struct py_codes *codes);
