/* Tracing Python: finds the interpreter, decides whether to probe it, and checks the patterns. */
#pragma once

#include "presets/presets.h"
#include "pytrace/engine.h"
#include "pytrace/gil.h"
#include "pytrace/survey.h"
#include "target/modules.h"

struct pytrace {
	struct patterns patterns;
	const struct presets *presets;
	struct map imported; /* a set of the presets whose modules the process has imported */
	bool preset_wanted;  /* the user asked for one, or the process has its framework */
	bool searches;	     /* for pipelines of no framework, there being nothing else to trace */
	bool has_torch;
	struct survey survey;

	/* The interpreter, if the finding is PY_FOUND. */
	enum py_finding finding;
	struct execprof_error refusal;
	struct module module;
	struct py_interpreter interpreter;
	struct py_probes probes;
	struct py_statics moved; /* those that the program holds in place of libpython, or 0 */
	bool attached;

	struct py_runtime runtime;
	struct map qualnames;
	uint64_t modules, modules_counted; /* sys.modules */
	struct stages stages;
	struct compiler compiler;
	struct py_calls calls;
	struct gil_holders gil_holders;
	struct py_demand demand;
	struct py_engine *engine; /* NULL once it has retired */
};

int pytrace__init(struct pytrace *python, const struct execprof_options *options,
		  const struct presets *presets, struct process *process,
		  struct collector *collector, struct execprof_error *error);
void pytrace__offer(struct pytrace *python, const struct module *module,
		    const struct modules *modules);
/* Whether there is anything to probe in it, or the user has asked for something. */
bool pytrace__is_wanted(const struct pytrace *python);
/* Whether there is an interpreter, and its stacks are to be sampled. */
bool pytrace__is_sampled(const struct pytrace *python);
/* Looks at its imports. Returns whether probes are now needed. */
bool pytrace__needs_probes(struct pytrace *python);
int pytrace__attach(struct pytrace *python, struct tracer *tracer, struct execprof_error *error);
/* Tells BPF the layout, and how to find a thread's frames with no probe. It precedes attaching. */
void pytrace__describe(const struct pytrace *python, struct tracer *tracer);
/* After attaching in mid-trace: marks whatever could have run before. */
void pytrace__mark_late(struct pytrace *python);
/* Before a snapshot: marks rows, and adds to its facts. */
void pytrace__report(struct pytrace *python, struct execprof_overview *facts);
/* Adds a note for each function that a built-in preset names and the framework lacks. */
void pytrace__explain_gaps(const struct pytrace *python, struct execprof_snapshot *snapshot);
/* The process has called exec. */
void pytrace__restart(struct pytrace *python);
/* It has ended, after so long. Only the patterns and the interpreter's version are left. */
void pytrace__retire(struct pytrace *python, uint64_t duration_ns);
void pytrace__free(struct pytrace *python);

/* Finds the functions, pipelines and modules that exist now, and gives stages empty rows. */
void pytrace__survey(struct pytrace *python);
/* Call it after each batch of events. Returns when it next wants to be called, at the latest. */
uint64_t pytrace__tend(struct pytrace *python);
/* Adds a pattern for one function. Its calls count from the return of this, once it has probes. */
int pytrace__time_function(struct pytrace *python, const char *module, const char *qualname,
			   struct execprof_error *error);
/* The process has this framework, or what it was forked from had. */
void pytrace__expect(struct pytrace *python, const struct preset *framework);
/* Notices that torch.compile has come into use. It is quick enough to follow each wake-up. */
void pytrace__watch_for_compiler(struct pytrace *python);
