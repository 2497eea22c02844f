/* What has been counted: the labels that calls go by, their rows, and notes for the reader. */
#pragma once

#include "base/array.h"
#include "base/histogram.h"
#include "base/map.h"
#include "collect/py_state.h"
#include "runtimes/cuda/call.h"
#include "runtimes/cuda/settled.h"

#define STATS_LABELS_MAX 20000
#define STATS_NAME_MAX 512
#define STATS_NOTES_MAX 32
#define STATS_PROGRAMS_MAX 64
#define ROW_RECENT 16 /* the widest sparkline */

/* What may be missing from a label's rows. A later one outranks an earlier one. */
enum coverage {
	COVERAGE_EXACT,
	COVERAGE_TAIL_CALL,
	COVERAGE_OVERRUN,
	COVERAGE_UNPAIRED,
	COVERAGE_PARTIAL,
	COVERAGE_SAMPLED,
	COVERAGE_LATE,
	COVERAGE_LOSSY,
};

enum label_kind {
	LABEL_COMPONENT = EXECPROF_COMPONENTS,
	LABEL_METHOD = EXECPROF_METHODS,
	LABEL_CUDA = EXECPROF_CUDA,
	LABEL_MODULE = EXECPROF_MODULES,
	LABEL_CALLEE,	/* a method that nobody asked for, shown if it takes long enough */
	LABEL_PIPELINE, /* a pipeline's class: it groups rows and has none of its own */
};

struct strings {
	char **items;
	size_t count;
	size_t capacity;
};

/* What a row and a node of the call tree both add up. */
struct counts {
	uint64_t calls;
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t overhead_ns;
	uint64_t lent_ns;    /* of a callee: its self time within requests that were counted */
	uint64_t open_calls; /* those that were under way at the start and have ended */
	uint64_t open_ns;
	uint64_t children_ns;  /* of a module: the part of total_ns in the modules that it called */
	uint64_t suspended_ns; /* of a generator: the part of total_ns between its yields */
	uint64_t
		sampled_ns; /* an estimate of the time in calls that were missed; not in total_ns */
	struct gpu_usage cuda;
};

/* A stage's part of requests: its self time, and the calls of CUDA that it made itself. */
struct stage_time {
	const struct row *row;
	uint64_t calls;
	uint64_t ns;
	uint64_t wait_ns;
};

struct stage_times {
	struct stage_time *items;
	size_t count;
	size_t capacity;
};

/* What runs took from the heap. */
struct heap {
	uint64_t allocations;
	uint64_t bytes;
	uint64_t peak_bytes; /* of one run */
	bool peak_is_unknown;
	bool is_partial;
};

struct row {
	struct row *next;
	const struct label *label;
	const struct label *pipeline; /* NULL outside any pipeline call */
	enum coverage coverage;	      /* where it is worse than its label's */
	struct node *latest_node;

	struct py_row py;
	char *file; /* NULL if unknown */
	uint32_t line;

	struct counts counts;
	struct histogram durations;
	uint64_t first_ns;
	uint64_t *recent_ns;		/* a ring of ROW_RECENT, filled in the order of the calls */
	struct settled *settled;	/* NULL until a span of it has ended */
	uint64_t requests;		/* among its calls */
	struct stage_times stage_times; /* of all of those */
	struct histogram stalled;	/* the durations of the calls that had a compile in them */
	uint64_t compile_ns;
	struct heap heap;
};

struct label {
	enum label_kind kind;
	enum coverage coverage;
	bool interpreted;	     /* it stands for Python functions */
	bool request;		     /* its calls are of pipelines */
	bool compiles;		     /* or of a compiler */
	bool components_are_methods; /* of a pipeline: its components are in both tables */
	bool net_of_probes;	     /* of a pipeline: the summary leaves out what they cost */
	bool has_heap;
	bool is_direct; /* without probes on all calls, it is seen where a pipeline calls it itself
			 */
	struct label *whole_of; /* the pipeline, if the user has said that its calls are one's */
	uint64_t position;	/* from 1, of an instruction and its pipeline: it orders the rows */
	struct row *rows;
	char *file;		/* of its first native function, or NULL */
	struct strings origins; /* the modules or files that define the functions it stands for */
	char name[];
};

/* The file of a model. */
struct program_file {
	uint64_t bytes;
	char path[];
};

/* A zeroed stats is empty. */
struct stats {
	struct map labels;
	struct strings notes;
	struct map programs; /* of program_file, by path */
	uint64_t lost_events;
	uint64_t placed_losses; /* those of them whose rows have been marked; the others mark all */
	uint64_t lost_calls;
	uint64_t unpaired_calls;
	bool tree_pruned;
};

/* The label of this kind and name. NULL, with a note, when there is no room for another. */
struct label *stats__label(struct stats *stats, enum label_kind kind, const char *name);
/* The label's row under this pipeline. One that is never used shows with no calls. May be NULL. */
struct row *label__row(struct label *label, const struct label *pipeline);
/* False, with nothing added, when out of memory. */
bool row__add_duration(struct row *row, uint64_t ns);
/* Its settled times, which may be those of no call. */
const struct settled *row__settled(const struct row *row);
struct stage_time *stage_times__find(const struct stage_times *stage_times, const struct row *row);
void label__add_origin(struct label *label, const char *origin);
bool label__has_origin(const struct label *label, const char *origin);
void label__mark(struct label *label, enum coverage coverage);
void stats__mark_interpreted(struct stats *stats, enum coverage coverage);
/* Marks the labels that `is_touched` as lossy. */
void stats__mark_lossy(struct stats *stats, bool (*is_touched)(const struct label *label));
/* Work may have gone to the GPU unseen since then. */
void stats__doubt_settled(struct stats *stats, uint64_t since_ns);
void stats__add_program(struct stats *stats, const char *path, uint64_t bytes);
/* Adds a sentence to every report from now on, once. */
__attribute__((format(printf, 2, 3))) void stats__note(struct stats *stats, const char *format,
						       ...);
/* Empties the rows. Their marks, the notes and the count of losses stay. */
void stats__reset(struct stats *stats);
void stats__free(struct stats *stats);

const char *coverage__word(enum coverage coverage);
/* The note that goes with a mark. */
void coverage__explain(enum coverage coverage, char *out, size_t size);
