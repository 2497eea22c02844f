/* Tracing Python: finds the interpreter, decides whether to probe it, and checks the patterns. */
#pragma once

#include "presets/choice.h"
#include "pytrace/engine.h"
#include "target/modules.h"

struct python {
	struct patterns patterns;
	const struct preset *const *presets; /* NULL for none */
	bool preset_wanted;	/* the user asked for one, or the process has its framework */
	bool awaits_tensor_ops; /* the user wants them, and their module is yet to be imported */
	bool searches; /* for pipelines of no framework, there being nothing else to trace */
	bool has_torch;
	bool has_greenlets;
	size_t pipelines_found;
	size_t modules_found;
	size_t declared, undeclared; /* the functions that globs match and that have yet to run */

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
	struct py_demand demand;
	struct py_engine *engine; /* NULL once it has retired */
};

int python__init(struct python *python, const struct execprof_options *options,
		 const struct choice *choice, struct process *process, struct collector *collector,
		 struct execprof_error *error);
void python__offer(struct python *python, const struct module *module,
		   const struct modules *modules);
/* Whether there is anything to probe in it, or the user has asked for something. */
bool python__is_wanted(const struct python *python);
/* Whether there is an interpreter, and its stacks are to be sampled. */
bool python__is_sampled(const struct python *python);
/* Looks at its imports. Returns whether probes are now needed. */
bool python__needs_probes(struct python *python);
int python__attach(struct python *python, struct tracer *tracer, struct execprof_error *error);
/* Tells BPF the layout, and how to find a thread's frames with no probe. It precedes attaching. */
void python__describe(const struct python *python, struct tracer *tracer);
/* After attaching in mid-trace: marks whatever could have run before. */
void python__mark_late(struct python *python);
/* Before a snapshot: marks rows, and adds to its facts. */
void python__report(struct python *python, struct execprof_overview *facts);
/* The process has called exec. */
void python__restart(struct python *python);
/* It has ended, after so long. Only the patterns and the interpreter's version are left. */
void python__retire(struct python *python, uint64_t duration_ns);
void python__free(struct python *python);

/* --- survey.c --- */

/* Finds the functions, pipelines and modules that exist now, and gives stages empty rows. */
void python__survey(struct python *python);
/* Call it after each batch of events. Returns when it next wants to be called, at the latest. */
uint64_t python__tend(struct python *python);
/* Adds a pattern for one function. Its calls count from the return of this, once it has probes. */
int python__time_function(struct python *python, const char *module, const char *qualname,
			  struct execprof_error *error);

/* --- imports.c --- */

/* The process has this framework, or what it was forked from had. */
void python__expect(struct python *python, const struct preset *framework);
/* Notices that torch.compile has come into use. It is quick enough to follow each wake-up. */
void python__watch_for_compiler(struct python *python);
/* That, and the frameworks that it has imported since the last look. */
void python__look(struct python *python);
void python__forget_imports(struct python *python);
