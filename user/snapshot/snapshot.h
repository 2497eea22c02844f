/*
 * The results of tracing at one moment. Every output is made from a snapshot. A snapshot is taken
 * from a collector, loaded from a saved report or merged from others, and does not change once it
 * is finished. docs/reading-a-report.md defines each number, and schema.c lists the members that
 * are saved.
 */
#pragma once

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/histogram.h"
#include "base/map.h"
#include "execprof.h"
#include "snapshot/coverage.h"

#define TABLES (EXECPROF_MODULES + 1)
#define TABLE_FUNCTIONS TABLES /* a table's name in diffs and CSV; has no rows */
#define NORMAL_95 1.96	       /* standard deviations on either side of the mean that hold 95% */
#define SNAPSHOT_TEXT_MAX 1024
#define SEVERAL_COMMANDS "several commands" /* the command of a merge of different ones */
#define PROCESS_NAME_MAX 24
#define SNAPSHOT_SLOWEST_MAX 10
#define SNAPSHOT_MEMBERS_MAX 64 /* of a group */

/* A snapshot interns its strings, so this struct can be a map's key as it is. */
struct row_name {
	const char *name;
	const char *pipeline;
	uint64_t table;
};

/* One process's part of a merged row. */
struct process_row {
	uint64_t calls;
	uint64_t total_ns;
	uint64_t estimate_ns; /* of its settled time */
	bool estimated;
	bool unknown; /* the row may have run, but the process's report omits it */
	uint64_t sampled_ns;
	uint64_t open_calls;
};

/* The process in which a row's calls take the longest, against the median of the others. */
struct straggler {
	struct row_name row; /* without a name if none stands out */
	uint64_t process;
	uint64_t avg_ns;
	uint64_t others_avg_ns;
};

/* A row's calls that had a compile in them. */
struct stalled_calls {
	struct histogram *durations; /* NULL if there are none */
	uint64_t calls;
	uint64_t total_ns;
	uint64_t compile_ns;
};

/* A row's calls without a compile. snapshot__finish() works them out. */
struct steady_calls {
	uint64_t calls;
	uint64_t total_ns;
	uint64_t p50_ns;
	uint64_t p99_ns;
};

/* Where some calls' threads were. With the wait for CUDA, the parts add up to the calls' time. */
struct time_split {
	uint64_t cpu_ns;
	uint64_t runqueue_ns;
	uint64_t gil_ns;
	uint64_t gc_ns;
	uint64_t blocked_ns;
	bool is_unknown;
};

/* What the process has to run on. Each is 0 if unknown. */
struct processors {
	uint64_t threads; /* the most that it was seen to have */
	uint64_t cpus;	  /* that it may use */
};

/* Something that the user could act on, with its evidence. */
struct finding {
	const char *kind;
	const char *text;
	double share; /* of the time, which ranks it; not saved */
};

struct snapshot_row {
	struct execprof_row row;
	enum execprof_table table;
	uint64_t rank_ns;	     /* the sort key of the row's table */
	uint64_t earlier_ns;	     /* of total_ns and open_ns: the part before an interval */
	uint64_t first_ns;	     /* 0 if unknown */
	const char *file;	     /* NULL if unknown */
	uint32_t line;		     /* 0 in native code */
	struct histogram *durations; /* NULL without calls */
	ARRAY(uint64_t) recent_ns;   /* its latest calls, the oldest first; not saved */
	ARRAY(struct process_row) by_process;
	struct stalled_calls stalled;
	struct steady_calls steady;
	struct time_split split;
	uint64_t overdue_ns; /* the age of its oldest overdue call, or 0 */
	bool lacks_gpu_work; /* its launches, copies and allocations are not known */
	bool lacks_settled_error;
	bool has_settled_self; /* as only modules have */
	uint64_t settled_self_ns;
	bool lacks_suspended;
	bool callee; /* listed only because it takes over 1% of its pipeline's time */
	bool lacks_callee;
	bool is_request;  /* not saved */
	uint64_t lent_ns; /* of an unlisted callee: its time in its requests' self_ns */
};

/* A node of the call tree. */
struct branch {
	struct row_name row;
	bool nested;
	uint64_t parent; /* if nested: its index, which is lower */
	uint64_t calls;
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t cuda_wait_ns;
	uint64_t open_calls;
	uint64_t open_ns;
	uint64_t earlier_ns;
	uint64_t suspended_ns;
	bool lacks_suspended;
	bool settled; /* under CUDA, the next two are estimates of total_ns and self_ns */
	uint64_t settled_ns, settled_self_ns;
};

/* A node of the tree of sampled stacks. Its total also holds callees that are too rare to list. */
struct stack_frame {
	const char *name;
	const char *module; /* NULL if unknown */
	uint32_t line;
	bool nested;
	uint64_t parent; /* if nested: its index, which is lower */
	uint64_t total_ns;
	uint64_t self_ns;
};

/* One stage's part of a slow request. */
struct slow_stage {
	struct row_name row;
	const char *coverage;
	uint64_t calls;
	uint64_t ns;
	uint64_t cuda_wait_ns;
	uint64_t usual_ns; /* the stage's average time in the other requests */
	bool settled;	   /* under CUDA, the next two are estimates of ns and usual_ns */
	uint64_t settled_ns, settled_usual_ns;
};

struct slow_request {
	struct row_name row;
	uint64_t process;
	uint32_t tid;
	uint64_t begin_ns; /* since the statistics began */
	uint64_t ns;
	uint64_t cuda_wait_ns;
	uint64_t usual_ns; /* the average of the others; 0 if there are none */
	struct time_split split;
	uint64_t size; /* 0 if unknown, like the next three */
	const char *shape;
	uint64_t output_tokens;
	uint64_t like_size_ns; /* the average of the others of a like size */
	uint64_t overlaps;
	bool lacks_overlaps;
	const char *cause; /* NULL if it was not slow, like the next */
	const char *explanation;
	bool settled; /* as in a stage */
	uint64_t settled_ns, settled_usual_ns;
	ARRAY(struct slow_stage) stages; /* the longest first */
};

struct running_call {
	struct row_name row;
	struct execprof_call call;
	uint64_t usual_ns; /* 0 until the row has two calls */
	bool overdue;
};

struct snapshot_thread {
	uint64_t process;
	uint32_t tid;
	const char *name; /* NULL if unknown */
	uint64_t calls;
	uint64_t total_ns;
	uint64_t cuda_wait_ns;
	ARRAY(struct running_call) running; /* the outermost first */
};

/* The compiles of one function that stalled one stage for one reason. Unknown texts are NULL. */
struct snapshot_compile {
	struct row_name row;
	const char *function;
	const char *file;
	uint32_t line;
	const char *stage;
	const char *kind;
	const char *reason;
	uint64_t count;
	uint64_t total_ns;
};

/* Waits for a token. snapshot__finish() works the numbers out. */
struct token_waits {
	struct histogram *durations; /* NULL if there are none */
	uint64_t calls;
	uint64_t total_ns;
	uint64_t p50_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
};

/* What one pipeline has generated. */
struct snapshot_generation {
	const char *pipeline;
	uint64_t requests; /* that have had their first token */
	uint64_t prompt_tokens;
	uint64_t output_tokens;
	bool lacks_prompt_tokens, lacks_output_tokens;
	struct token_waits first_token;
	struct token_waits between_tokens;
	double tokens_per_second; /* of the time spent generating; negative if unknown */
};

/* What the runs of a Halide pipeline took from the heap. */
struct snapshot_heap {
	struct row_name row;
	uint64_t allocations;
	uint64_t bytes;
	uint64_t peak_bytes;
	bool peak_is_unknown;
	bool is_partial;
};

/* The figures of Halide's own profiler. */
struct snapshot_func {
	const char *pipeline;
	const char *name; /* NULL for the pipeline as a whole */
	uint64_t runs;
	uint64_t time_ns;
	uint64_t num_allocs;
	uint64_t memory_total;
	uint64_t memory_peak;
	uint64_t stack_peak;
	uint64_t threads_sum; /* of the active threads at each of Halide's samples */
	uint64_t threads_samples;
	bool lacks_memory_peak;
	bool lacks_stack_peak;
};

struct snapshot_program {
	const char *file;
	uint64_t bytes;
};

struct snapshot_group {
	struct execprof_group group;
	ARRAY(struct execprof_member) members;
};

/* The launches of one kernel or graph from one stage. Unknown texts are NULL. */
struct snapshot_kernel {
	const char *name;
	const char *launcher; /* the native function that first launched it, if it has no name */
	const char *stage;
	const char *pipeline;
	bool is_graph;
	uint64_t launches;
	bool pending; /* nothing has waited for any of them, so there is no estimate */
	uint64_t estimate_ns;
	uint64_t error_ns;
};

/* One of the reports that a merged one is made of. */
struct snapshot_process {
	const char *file; /* NULL for a process that was traced along with the others */
	const char *host;
	const char *host_id;
	const char *started;
	pid_t pid;
	const char *command;
	const char *note;
	uint64_t duration_ns;
	uint64_t requests;
	uint64_t total_ns;
	uint64_t ops_ns;
	uint64_t lost_events;
	bool lacks_modules;
};

struct execprof_snapshot {
	struct execprof_overview overview;
	const char *host;    /* NULL if unknown, like the next three */
	const char *host_id; /* equal where a PID means the same process */
	const char *started; /* in UTC, as ISO 8601 has it */
	const char *note;    /* from --note */
	bool interval;	     /* covers only the calls that ended since an earlier snapshot */
	uint64_t tsc_hz;     /* the rate of the time-stamp counter; 0 if unknown */
	uint64_t elapsed_ns; /* since the statistics began; not saved */
	uint64_t end_ns;     /* by the clock of events; not saved */
	uint64_t resets;     /* of the statistics; not saved */
	struct processors processors;
	uint64_t requests;
	uint64_t skipped;	 /* requests, as warm-up */
	uint64_t probes_ns;	 /* the probes' own time, subtracted from the overview's */
	uint64_t uncertainty_ns; /* the error that this leaves in other_ns */
	/* The overview's times with the GPU's work, which the tax and the shares go by. */
	struct settled_summary {
		bool estimated; /* or else they are the overview's own */
		uint64_t total_ns, ops_ns;
		uint64_t error_ns; /* of their difference */
	} settled;
	/* Set where a saved report lacks these members. */
	bool lacks_modules, lacks_functions, lacks_samples, lacks_generation, lacks_findings,
		lacks_stacks, lacks_kernels;

	ARRAY(struct snapshot_row) tables[TABLES];
	/* Callees too small for a row. A merge may need them; they are not saved. */
	ARRAY(struct snapshot_row) unlisted;
	bool knows_unlisted;
	ARRAY(struct execprof_function) functions;
	ARRAY(struct stack_frame) stacks;
	ARRAY(struct execprof_site) sites;
	ARRAY(struct snapshot_group) groups;
	ARRAY(struct snapshot_kernel) kernels;
	ARRAY(struct snapshot_compile) compiles;
	ARRAY(struct snapshot_generation) generation;
	ARRAY(struct snapshot_heap) heaps;
	ARRAY(struct snapshot_func) funcs;
	ARRAY(struct snapshot_program) programs;
	ARRAY(struct branch) tree;
	ARRAY(struct slow_request) slowest;
	ARRAY(struct snapshot_thread) threads;
	ARRAY(struct snapshot_process) processes; /* empty unless it is merged */
	ARRAY(struct finding) findings;
	ARRAY(const char *) notes;

	/* Worked out by snapshot__finish(). */
	uint64_t other_ns;
	double tax_uncertainty; /* negative where there is none to give */
	struct straggler straggler;
	ARRAY(struct execprof_halide) halide;
	struct map rows; /* by row_name */

	struct map noted; /* a set of the notes that snapshot__add_note() has added */
	struct map texts; /* owns the text of all of the above */
	bool incomplete;  /* memory ran out */
};

/* --- Building. Out of memory, these return NULL, and so will snapshot__finish(). --- */

#define snapshot__add(snapshot, array)                                                             \
	((typeof((array)->items))snapshot__check((snapshot), array__add(array)))

/* Returns the item for `key`, or adds a zeroed one. `known` maps keys to indexes in the array. */
#define snapshot__find_or_add(snapshot, array, known, key, key_size)                               \
	((typeof((array)->items))snapshot__item((snapshot), (struct records *)(array),             \
						sizeof(*(array)->items), (known), (key),           \
						(key_size)))

void *snapshot__item(struct execprof_snapshot *snapshot, struct records *array, size_t item_size,
		     struct map *known, const void *key, size_t key_size);

static inline void *snapshot__check(struct execprof_snapshot *snapshot, void *allocated)
{
	snapshot->incomplete |= !allocated;
	return allocated;
}

/* Interns the text, escaped so that it is safe to show. NULL stays NULL. */
const char *snapshot__keep(struct execprof_snapshot *snapshot, const char *raw);
struct row_name snapshot__keep_name(struct execprof_snapshot *snapshot, struct row_name name);
/* Adds a note unless it is there already. Allowed until the snapshot is handed out. */
bool snapshot__add_note(struct execprof_snapshot *snapshot, const char *note);
/* Finds or adds the row's branch under `parent`, which may be NULL. `known` indexes the tree. */
struct branch *snapshot__branch(struct execprof_snapshot *snapshot, struct map *known,
				const struct branch *parent, struct row_name row);
/* Adds `part` to the histogram `sum`, or to a new one if `sum` is NULL, and returns it. */
struct histogram *snapshot__add_durations(struct execprof_snapshot *snapshot, struct histogram *sum,
					  const struct histogram *part);
/* Lists a component among the methods too. */
void snapshot__add_echo(struct execprof_snapshot *snapshot, const struct snapshot_row *component);
void snapshot_row__free(struct snapshot_row *entry);
/*
 * Joins equal list items, sorts, and fills in the derived members. On failure, frees the snapshot.
 */
struct execprof_snapshot *snapshot__finish(struct execprof_snapshot *snapshot);
/* Sets this coverage on each row of a finished snapshot, unless the row's own is worse. */
void snapshot__mark(struct execprof_snapshot *snapshot, const char *coverage);
/* Adds `part`, which may be another snapshot's, to the row `sum`, which must have its name. */
void snapshot__add_row(struct execprof_snapshot *snapshot, struct snapshot_row *sum,
		       const struct snapshot_row *part);

/* --- Reading --- */

/* Loops over the rows of all tables. `break` ends only the current table. */
#define snapshot__for_each_row(entry, snapshot)                                                    \
	for (int entry##_table = 0; entry##_table < TABLES; entry##_table++)                       \
		array__for_each(entry, &(snapshot)->tables[entry##_table])

static inline struct row_name snapshot_row__name(const struct snapshot_row *entry)
{
	return (struct row_name){ entry->row.name, entry->row.pipeline, entry->table };
}

static inline bool row__has_run(const struct execprof_row *row)
{
	return row->calls || row->open_calls || row->sampled_ns;
}

/* The time of the calls that were counted, which is what an average is made of. */
static inline uint64_t row__counted_ns(const struct execprof_row *row)
{
	return since(row->sampled_ns, row->total_ns);
}

/* The row's total, or under CUDA the estimate of its settled time where there is one. */
static inline uint64_t row__settled_ns(const struct execprof_row *row)
{
	return row->settled.estimated ? row->settled.estimate_ns + row->sampled_ns : row->total_ns;
}

static inline uint64_t snapshot_row__settled_self_ns(const struct snapshot_row *entry)
{
	return entry->has_settled_self ? entry->settled_self_ns : entry->row.self_ns;
}

/* A root module is part of no other module or pipeline. Its calls are requests. */
static inline bool row_name__is_root_module(struct row_name row)
{
	return row.table == EXECPROF_MODULES && !row.pipeline && !strchr(row.name, '.');
}

/* A stage is a component, a method or a root module. Processes and runs are compared by stages. */
static inline bool snapshot_row__is_stage(const struct snapshot_row *entry)
{
	return entry->table < EXECPROF_CUDA || row_name__is_root_module(snapshot_row__name(entry));
}

/* Whether two rates of the time-stamp counter are known, and equal but for their measuring. */
static inline bool tsc_rates_agree(uint64_t a_hz, uint64_t b_hz)
{
	return a_hz && b_hz && since(a_hz, b_hz) + since(b_hz, a_hz) <= a_hz / 1000;
}

bool row_name__equals(struct row_name a, struct row_name b);
/* The name may be from another snapshot. NULL if there is no such row. */
const struct snapshot_row *snapshot__find(const struct execprof_snapshot *snapshot,
					  struct row_name name);
/* A merged process's file, or else its PID. The text lasts as long as the enclosing block. */
#define snapshot__process_name(snapshot, index)                                                    \
	snapshot__name_process((snapshot), (index), (char[PROCESS_NAME_MAX]){ "" })
const char *snapshot__name_process(const struct execprof_snapshot *snapshot, size_t index,
				   char out[PROCESS_NAME_MAX]);
/* Whether the row is a component's copy in the table of methods. */
bool snapshot__repeats_component(const struct execprof_snapshot *snapshot,
				 const struct snapshot_row *entry);
/* Whether `entry`, a row of another snapshot, may have run in this one without being listed. */
bool snapshot__may_omit(const struct execprof_snapshot *snapshot, const struct snapshot_row *entry);
/* The same, for one of the processes of a merged snapshot. */
bool snapshot__may_omit_in(const struct execprof_snapshot *snapshot, size_t process,
			   const struct snapshot_row *entry);
/* A request is an outermost pipeline call or, without pipelines, any outermost call. */
bool snapshot__is_request(const struct execprof_snapshot *snapshot, const struct branch *branch,
			  bool has_pipelines);
bool snapshot__has_pipelines(const struct execprof_snapshot *snapshot);
/* Whether any call was seen, whole or in part. */
bool snapshot__has_timed_calls(const struct execprof_snapshot *snapshot);

/*
 * Adds snapshots up. `files` has their paths, or is NULL if they are live. A saved report that
 * repeats another's calls is left out, with a note. NULL when out of memory.
 */
struct execprof_snapshot *snapshot__merge(const struct execprof_snapshot *const *parts,
					  const char *const *files, size_t count);
/*
 * Makes a snapshot of the modules alone, in which paths that differ only in indexes are one row,
 * such as Net.blocks.*.conv. NULL when out of memory.
 */
struct execprof_snapshot *snapshot__group_siblings(const struct execprof_snapshot *snapshot);
/* Reads a saved report; "-" is standard input. */
struct execprof_snapshot *snapshot__load(const char *path, struct execprof_error *error);
