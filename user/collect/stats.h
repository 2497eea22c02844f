/*
 * What has been counted, and notes for the reader. A label is a name that calls go by. It has one
 * row for each pipeline in which it has been called, and one for calls outside any.
 */
#pragma once

#include "base/array.h"
#include "base/histogram.h"
#include "base/map.h"
#include "collect/device.h"
#include "collect/py_state.h"
#include "collect/waits.h"
#include "snapshot/snapshot.h"

#define STATS_LABELS_MAX 20000
#define STATS_NAME_MAX 512
#define STATS_NOTES_MAX 32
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
	LABEL_DEVICE = EXECPROF_CUDA, /* a function of an accelerator's API */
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
	uint64_t deferred_ns; /* of a callee: see tables.h */
	uint64_t open_calls;  /* those that were under way at the start and have ended */
	uint64_t open_ns;
	uint64_t children_ns;  /* of a module: the part of total_ns in the modules that it called */
	uint64_t suspended_ns; /* of a generator: the part of total_ns between its yields */
	uint64_t sampled_ns;   /* estimated, of calls that were missed; not in total_ns */
	struct device_usage device;
	struct waits waits;
};

/* A stage's part of requests: its self time, and the device calls that it made itself. */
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

struct row {
	struct row *next;
	const struct label *label;
	const struct label *pipeline; /* NULL outside any pipeline call */
	enum coverage coverage;	      /* where it is worse than its label's */
	struct node *latest_node;
	struct extra *extras;  /* see observer.h; a reset frees them */
	uint32_t open_modules; /* of a module: its calls that are open */
	uint64_t left_ns;      /* and when the latest one ended */

	struct py_row py;
	char *file; /* NULL if unknown */
	uint32_t line;

	struct counts counts;
	struct histogram durations;
	uint64_t first_ns;
	uint64_t *recent_ns;		/* a ring of ROW_RECENT, filled in the order of the calls */
	uint64_t requests;		/* how many of its calls were requests */
	struct stage_times stage_times; /* of those requests together */
	struct request_history *history; /* likewise; NULL without any */
	struct histogram stalled;	 /* the durations of the calls that had a compile in them */
	uint64_t compile_ns;
};

struct label {
	enum label_kind kind;
	enum coverage coverage;
	bool interpreted;	     /* it stands for Python functions */
	bool request;		     /* its calls are of pipelines */
	bool compiles;		     /* its calls are of a compiler */
	bool components_are_methods; /* of a pipeline: its components are in both tables */
	bool is_part; /* of a pipeline: it is another's component, and has no rows until it runs */
	bool net_of_probes;	  /* of a pipeline: the summary leaves out the probes' cost */
	bool is_direct;		  /* watchpoints see it only where a pipeline calls it directly */
	const struct label *stem; /* the label that it completes, whose marks it shares; or NULL */
	struct label *whole_of;	  /* the pipeline, if the user has said that its calls are one's */
	uint64_t position; /* from 1, of an instruction and its pipeline: it orders the rows */
	struct row *rows;
	char *file;		/* of its first native function, or NULL */
	struct strings origins; /* the modules or files that define the functions it stands for */
	char name[];
};

struct stats {
	struct map labels;
	struct strings notes;
	uint64_t lost_events;
	uint64_t placed_losses; /* lost events whose rows are marked; any others mark all rows */
	uint64_t lost_calls;
	uint64_t unpaired_calls;
	bool tree_pruned;
};

#define label__for_each_row(name, label)                                                           \
	for (struct row * (name) = (label)->rows; (name); (name) = (name)->next)

/* The label of this kind and name. NULL, with a note, when there is no room for another. */
struct label *stats__label(struct stats *stats, enum label_kind kind, const char *name);
/* The label's row under this pipeline. One that is never used shows with no calls. May be NULL. */
struct row *label__row(struct label *label, const struct label *pipeline);
/* False, with nothing added, when out of memory. */
bool row__add_duration(struct row *row, uint64_t ns);
/* With the label's texts, not a snapshot's. */
struct row_name row__name(const struct row *row);
/* False for a module that is called only inside a request, whose calls are module_calls. */
bool row__has_spans(const struct row *row);
struct stage_time *stage_times__find(const struct stage_times *stage_times, const struct row *row);
void label__add_origin(struct label *label, const char *origin);
bool label__has_origin(const struct label *label, const char *origin);
void label__mark(struct label *label, enum coverage coverage);
void stats__mark_interpreted(struct stats *stats, enum coverage coverage);
/* Marks the labels that `is_touched` as lossy. */
void stats__mark_lossy(struct stats *stats, bool (*is_touched)(const struct label *label));
/* Adds a sentence to every report from now on, once. */
__attribute__((format(printf, 2, 3))) void stats__note(struct stats *stats, const char *format,
						       ...);
/* Empties the rows. Their marks, the notes and the count of losses stay. */
void stats__reset(struct stats *stats);
void stats__free(struct stats *stats);

const char *coverage__word(enum coverage coverage);
/* The note that goes with a mark. */
void coverage__explain(enum coverage coverage, char *out, size_t size);
