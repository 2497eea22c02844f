/*
 * A small interpreter in the fake process, in any version's layout: a script that has a pipeline,
 * its components and two threads. The pipeline's __call__ is decorated.
 */
#pragma once

#include "cpython/object.h"
#include "fake_process.h"
#include "fuzz.h"

#define FAKE_THREADS 2
#define FAKE_FIRST_TID 100
#define FAKE_DEPTH_MAX 8
#define FAKE_FIRST_LINE 10

enum fake_class {
	CLASS_NONE,
	CLASS_PIPELINE,
	CLASS_NET,
	CLASS_VAE,
	CLASS_SCHEDULER,
	CLASSES,
};

enum fake_function {
	FUNCTION_WRAPPER,
	FUNCTION_CALL,
	FUNCTION_ENCODE_PROMPT,
	FUNCTION_HELPER,
	FUNCTION_RECONFIGURE,
	FUNCTION_FORWARD,
	FUNCTION_DECODE,
	FUNCTION_STEP,
	FUNCTION_WORK,
	FUNCTION_GENERATOR,
	FUNCTION_SCRIPT,
	FUNCTIONS,
};

extern const struct fake_definition {
	const char *qualname; /* Latin-1 */
	enum fake_class owner;
	uint32_t flags;
	const char *loads[5];
} fake_definitions[FUNCTIONS];

struct fake_python {
	struct py_runtime py;
	uint64_t interpreter, globals, frame_size;
	uint64_t types[CLASSES], instances[CLASSES];
	uint64_t functions[FUNCTIONS], codes[FUNCTIONS];
	uint64_t arguments, cell; /* each holds the pipeline */
	struct fake_thread {
		uint64_t state, current, base; /* `current` is where the innermost frame is named */
		size_t depth;
		enum fake_function running[FAKE_DEPTH_MAX];
	} threads[FAKE_THREADS];

	/* What can be damaged: each word that was written, and each object. */
	uint64_t words[2048], objects[512];
	size_t word_count, object_count;
};

/* Fills the fake process with the version that the input chooses. No thread has a frame yet. */
struct fake_python *fake_python__start(struct input *input);
static inline uint64_t fake_python__frame(const struct fake_python *python, size_t thread,
					  size_t depth)
{
	return python->threads[thread].base + depth * python->frame_size;
}

/* fake_python_life.c: what becomes of it afterwards. */

/* Both return the frame, or 0 if the stack is full, or empty. */
uint64_t fake_python__call(struct fake_python *python, size_t thread, enum fake_function function);
uint64_t fake_python__return(struct fake_python *python, size_t thread);
/* The address of some object or frame, or else some number. */
uint64_t fake_python__value(const struct fake_python *python, struct input *input);
/* Changes one word: for good, or to and fro while it is being read. */
void fake_python__damage(const struct fake_python *python, struct input *input);
