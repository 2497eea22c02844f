/* docs/formats.md lists these. A member may be added, as ADDED, but never changed or removed. */
#include "snapshot/schema.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "snapshot/snapshot.h"

const char *const schema_tables[TABLES + 1] = {
	[EXECPROF_COMPONENTS] = "components",
	[EXECPROF_METHODS] = "methods",
	[EXECPROF_CUDA] = "cuda",
	[EXECPROF_MODULES] = "modules",
	[TABLE_FUNCTIONS] = "functions",
};

/* clang-format off */
#define PART_OF_SPLIT(part) \
	{ #part, FIELD_NUMBER, AT(split.part), SUM | ADDED | NULL_IF, .flag = AT(split.is_unknown) }
#define TIME_SPLIT                                                                \
	PART_OF_SPLIT(cpu_ns), PART_OF_SPLIT(runqueue_ns), PART_OF_SPLIT(gil_ns), \
	PART_OF_SPLIT(gc_ns), PART_OF_SPLIT(blocked_ns)
/* clang-format on */

#define RECORD struct process_row
static const struct field process_row[] = {
	{ "calls", FIELD_NUMBER, AT(calls), NULL_IF, .flag = AT(unknown) },
	{ "total_ns", FIELD_NUMBER, AT(total_ns), NULL_IF, .flag = AT(unknown) },
	{ "estimate_ns", FIELD_NUMBER, AT(estimate_ns), NULL_UNLESS, .flag = AT(estimated) },
	{ "sampled_ns", FIELD_NUMBER, AT(sampled_ns), ADDED },
	{ "open_calls", FIELD_NUMBER, AT(open_calls), ADDED },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_row
static const struct field settled[] = {
	{ "status", FIELD_TEXT, AT(row.settled.status) },
	{ "low_ns", FIELD_NUMBER, AT(row.settled.low_ns), SUM },
	{ "high_ns", FIELD_NUMBER, AT(row.settled.high_ns), NULL_IF,
	  .flag = AT(row.settled.unbounded) },
	{ "estimate_ns", FIELD_NUMBER, AT(row.settled.estimate_ns), SUM | NULL_UNLESS,
	  .flag = AT(row.settled.estimated) },
	{ "pending", FIELD_FLAG, AT(row.settled.pending) },
	{ "high_so_far_ns", FIELD_NUMBER, AT(row.settled.high_ns), SUM },
	{ "error_ns", FIELD_NUMBER, AT(row.settled_error_ns), SUM | ADDED | NULL_IF,
	  .flag = AT(lacks_settled_error) },
	{ "self_ns", FIELD_NUMBER, AT(settled_self_ns), SUM | ADDED | NULL_UNLESS,
	  .flag = AT(has_settled_self) },
	{ NULL },
};

static const struct field stalled[] = {
	{ "calls", FIELD_NUMBER, AT(stalled.calls), SUM },
	{ "total_ns", FIELD_NUMBER, AT(stalled.total_ns), SUM },
	{ "compile_ns", FIELD_NUMBER, AT(stalled.compile_ns), SUM },
	{ "histogram", FIELD_HISTOGRAM, AT(stalled.durations) },
	{ NULL },
};

static const struct field steady[] = {
	{ "calls", FIELD_NUMBER, AT(steady.calls) },
	{ "total_ns", FIELD_NUMBER, AT(steady.total_ns) },
	{ "p50_ns", FIELD_NUMBER, AT(steady.p50_ns) },
	{ "p99_ns", FIELD_NUMBER, AT(steady.p99_ns) },
	{ NULL },
};

const struct field schema_row[] = {
	{ "name", FIELD_TEXT, AT(row.name) },
	{ "pipeline", FIELD_TEXT, AT(row.pipeline), OR_NULL },
	{ "coverage", FIELD_TEXT, AT(row.coverage) },
	{ "calls", FIELD_NUMBER, AT(row.calls), SUM },
	{ "total_ns", FIELD_NUMBER, AT(row.total_ns), SUM },
	{ "self_ns", FIELD_NUMBER, AT(row.self_ns), SUM },
	{ "min_ns", FIELD_NUMBER, AT(row.min_ns) },
	{ "p50_ns", FIELD_NUMBER, AT(row.p50_ns) },
	{ "p99_ns", FIELD_NUMBER, AT(row.p99_ns) },
	{ "max_ns", FIELD_NUMBER, AT(row.max_ns) },
	{ "cuda_wait_ns", FIELD_NUMBER, AT(row.cuda_wait_ns), SUM },
	{ "open_calls", FIELD_NUMBER, AT(row.open_calls), SUM },
	{ "open_ns", FIELD_NUMBER, AT(row.open_ns), SUM },
	{ "overhead_ns", FIELD_NUMBER, AT(row.overhead_ns), SUM },
	{ "launches", FIELD_NUMBER, AT(row.launches), SUM | NULL_IF, .flag = AT(lacks_gpu_work) },
	{ "bytes_to_device", FIELD_NUMBER, AT(row.bytes_to_device), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "bytes_to_host", FIELD_NUMBER, AT(row.bytes_to_host), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "bytes_on_device", FIELD_NUMBER, AT(row.bytes_on_device), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "bytes_undirected", FIELD_NUMBER, AT(row.bytes_undirected), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "allocations", FIELD_NUMBER, AT(row.allocations), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "bytes_allocated", FIELD_NUMBER, AT(row.bytes_allocated), SUM | NULL_IF,
	  .flag = AT(lacks_gpu_work) },
	{ "settled", FIELD_OBJECT, AT(row.settled.status), OR_NULL, settled },
	{ "bound_by", FIELD_TEXT, AT(row.bound_by), OR_NULL },
	{ "first_ns", FIELD_NUMBER, AT(first_ns), OR_NULL },
	{ "earlier_ns", FIELD_NUMBER, AT(earlier_ns), SUM },
	{ "file", FIELD_TEXT, AT(file), OR_NULL },
	{ "line", FIELD_ID, AT(line), OR_NULL },
	{ "histogram", FIELD_HISTOGRAM, AT(durations), OR_NULL },
	{ "by_process", LIST(by_process, 0, process_row) },
	{ "stalled", FIELD_OBJECT, AT(stalled.durations), OR_NULL, stalled },
	{ "steady", FIELD_OBJECT, AT(stalled.durations), OR_NULL, steady },
	{ "suspended_ns", FIELD_NUMBER, AT(row.suspended_ns), SUM | ADDED | NULL_IF,
	  .flag = AT(lacks_suspended) },
	{ "sampled_ns", FIELD_NUMBER, AT(row.sampled_ns), SUM | ADDED },
	{ "callee", FIELD_FLAG, AT(callee), MOST | ADDED | NULL_IF, .flag = AT(lacks_callee) },
	TIME_SPLIT,
	{ NULL },
};
#undef RECORD

#define RECORD struct execprof_function
const struct field schema_function[] = {
	{ "name", FIELD_TEXT, AT(name) },
	{ "module", FIELD_TEXT, AT(module), OR_NULL },
	{ "file", FIELD_TEXT, AT(file), OR_NULL },
	{ "line", FIELD_ID, AT(line), OR_NULL },
	{ "samples", FIELD_NUMBER, AT(samples), SUM },
	{ "total_ns", FIELD_NUMBER, AT(total_ns), SUM },
	{ "self_ns", FIELD_NUMBER, AT(self_ns), SUM },
	{ "error_ns", FIELD_NUMBER, AT(error_ns), ADDED },
	{ "between_ns", FIELD_NUMBER, AT(between_ns), SUM | ADDED },
	{ NULL },
};
#undef RECORD

#define RECORD struct stack_frame
static const struct field stack_frame[] = {
	{ "name", FIELD_TEXT, AT(name) },
	{ "module", FIELD_TEXT, AT(module), OR_NULL },
	{ "line", FIELD_ID, AT(line), OR_NULL },
	{ "parent", FIELD_NUMBER, AT(parent), NULL_UNLESS, .flag = AT(nested) },
	{ "total_ns", FIELD_NUMBER, AT(total_ns) },
	{ "self_ns", FIELD_NUMBER, AT(self_ns) },
	{ NULL },
};
#undef RECORD

#define RECORD struct execprof_member
static const struct field member[] = {
	{ "name", FIELD_TEXT, AT(name), OR_NULL },
	{ "pipeline", FIELD_TEXT, AT(pipeline), OR_NULL },
	{ "launches", FIELD_NUMBER, AT(launches) },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_group
static const struct field group[] = {
	{ "members", LIST(members, 0, member) },
	{ "count", FIELD_NUMBER, AT(group.count) },
	{ "total_ns", FIELD_NUMBER, AT(group.total_ns) },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_kernel
static const struct field kernel[] = {
	{ "name", FIELD_TEXT, AT(name), OR_NULL },
	{ "launcher", FIELD_TEXT, AT(launcher), OR_NULL },
	{ "graph", FIELD_FLAG, AT(is_graph) },
	{ "stage", FIELD_TEXT, AT(stage), OR_NULL },
	{ "pipeline", FIELD_TEXT, AT(pipeline), OR_NULL },
	{ "launches", FIELD_NUMBER, AT(launches), SUM },
	{ "estimate_ns", FIELD_NUMBER, AT(estimate_ns), SUM | NULL_IF, .flag = AT(pending) },
	{ "error_ns", FIELD_NUMBER, AT(error_ns), SUM | NULL_IF, .flag = AT(pending) },
	{ NULL },
};
#undef RECORD

#define RECORD struct execprof_site
static const struct field site[] = {
	{ "file", FIELD_TEXT, AT(file), OR_NULL },
	{ "line", FIELD_ID, AT(line), OR_NULL },
	{ "function", FIELD_TEXT, AT(function), OR_NULL },
	{ "call", FIELD_TEXT, AT(call) },
	{ "stage", FIELD_TEXT, AT(stage), OR_NULL },
	{ "calls", FIELD_NUMBER, AT(calls), SUM },
	{ "wait_ns", FIELD_NUMBER, AT(wait_ns), SUM },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_compile
static const struct field compile[] = {
	NAME_OF_ROW,
	{ "function", FIELD_TEXT, AT(function) },
	{ "file", FIELD_TEXT, AT(file), OR_NULL },
	{ "line", FIELD_ID, AT(line), OR_NULL },
	{ "stage", FIELD_TEXT, AT(stage), OR_NULL },
	{ "kind", FIELD_TEXT, AT(kind) },
	{ "reason", FIELD_TEXT, AT(reason), OR_NULL },
	{ "count", FIELD_NUMBER, AT(count), SUM },
	{ "total_ns", FIELD_NUMBER, AT(total_ns), SUM },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_generation
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member */
#define TOKEN_WAITS(waits)                                                  \
	{ "calls", FIELD_NUMBER, AT(waits.calls) },                         \
	{ "total_ns", FIELD_NUMBER, AT(waits.total_ns) },                   \
	{ "p50_ns", FIELD_NUMBER, AT(waits.p50_ns) },                       \
	{ "p99_ns", FIELD_NUMBER, AT(waits.p99_ns) },                       \
	{ "max_ns", FIELD_NUMBER, AT(waits.max_ns), MOST },                 \
	{ "histogram", FIELD_HISTOGRAM, AT(waits.durations), OR_NULL }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
static const struct field first_token[] = { TOKEN_WAITS(first_token), { NULL } };
static const struct field between_tokens[] = { TOKEN_WAITS(between_tokens), { NULL } };

const struct field schema_generation[] = {
	{ "pipeline", FIELD_TEXT, AT(pipeline) },
	{ "requests", FIELD_NUMBER, AT(requests) },
	{ "prompt_tokens", FIELD_NUMBER, AT(prompt_tokens), SUM | NULL_IF,
	  .flag = AT(lacks_prompt_tokens) },
	{ "output_tokens", FIELD_NUMBER, AT(output_tokens), SUM | NULL_IF,
	  .flag = AT(lacks_output_tokens) },
	{ "tokens_per_second", FIELD_FRACTION, AT(tokens_per_second), OR_NULL },
	{ "first_token", FIELD_OBJECT, .members = first_token },
	{ "between_tokens", FIELD_OBJECT, .members = between_tokens },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_heap
static const struct field heap[] = {
	NAME_OF_ROW,
	{ "allocations", FIELD_NUMBER, AT(allocations), SUM },
	{ "bytes", FIELD_NUMBER, AT(bytes), SUM },
	{ "peak_bytes", FIELD_NUMBER, AT(peak_bytes), MOST | NULL_IF, .flag = AT(peak_is_unknown) },
	{ "partial", FIELD_FLAG, AT(is_partial), MOST },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_func
static const struct field func[] = {
	{ "pipeline", FIELD_TEXT, AT(pipeline) },
	{ "func", FIELD_TEXT, AT(name), OR_NULL },
	{ "runs", FIELD_NUMBER, AT(runs), SUM },
	{ "time_ns", FIELD_NUMBER, AT(time_ns), SUM },
	{ "num_allocs", FIELD_NUMBER, AT(num_allocs), SUM },
	{ "memory_total", FIELD_NUMBER, AT(memory_total), SUM },
	{ "memory_peak", FIELD_NUMBER, AT(memory_peak), MOST | NULL_IF,
	  .flag = AT(lacks_memory_peak) },
	{ "stack_peak", FIELD_NUMBER, AT(stack_peak), MOST | NULL_IF,
	  .flag = AT(lacks_stack_peak) },
	{ "active_threads_numerator", FIELD_NUMBER, AT(threads_sum), SUM | ADDED },
	{ "active_threads_denominator", FIELD_NUMBER, AT(threads_samples), SUM | ADDED },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_program
static const struct field program[] = {
	{ "file", FIELD_TEXT, AT(file) },
	{ "bytes", FIELD_NUMBER, AT(bytes) },
	{ NULL },
};
#undef RECORD

/* clang-format off */
#define IF_SETTLED(name, member) \
	{ name, FIELD_NUMBER, AT(member), SUM | ADDED | NULL_UNLESS, .flag = AT(settled) }
/* clang-format on */

#define RECORD struct branch
const struct field schema_branch[] = {
	NAME_OF_ROW,
	{ "parent", FIELD_NUMBER, AT(parent), NULL_UNLESS, .flag = AT(nested) },
	{ "calls", FIELD_NUMBER, AT(calls), SUM },
	{ "total_ns", FIELD_NUMBER, AT(total_ns), SUM },
	{ "self_ns", FIELD_NUMBER, AT(self_ns), SUM },
	{ "cuda_wait_ns", FIELD_NUMBER, AT(cuda_wait_ns), SUM },
	{ "open_calls", FIELD_NUMBER, AT(open_calls), SUM },
	{ "open_ns", FIELD_NUMBER, AT(open_ns), SUM },
	{ "earlier_ns", FIELD_NUMBER, AT(earlier_ns), SUM },
	{ "suspended_ns", FIELD_NUMBER, AT(suspended_ns), SUM | ADDED | NULL_IF,
	  .flag = AT(lacks_suspended) },
	IF_SETTLED("settled_ns", settled_ns),
	IF_SETTLED("settled_self_ns", settled_self_ns),
	{ NULL },
};
#undef RECORD

#define RECORD struct slow_stage
static const struct field stage[] = {
	NAME_OF_ROW,
	{ "coverage", FIELD_TEXT, AT(coverage) },
	{ "calls", FIELD_NUMBER, AT(calls) },
	{ "self_ns", FIELD_NUMBER, AT(ns) },
	{ "cuda_wait_ns", FIELD_NUMBER, AT(cuda_wait_ns) },
	{ "usual_ns", FIELD_NUMBER, AT(usual_ns) },
	IF_SETTLED("settled_self_ns", settled_ns),
	IF_SETTLED("settled_usual_ns", settled_usual_ns),
	{ NULL },
};
#undef RECORD

#define RECORD struct slow_request
static const struct field request[] = {
	NAME_OF_ROW,
	{ "process", FIELD_NUMBER, AT(process) },
	{ "tid", FIELD_ID, AT(tid) },
	{ "begin_ns", FIELD_NUMBER, AT(begin_ns) },
	{ "total_ns", FIELD_NUMBER, AT(ns) },
	{ "cuda_wait_ns", FIELD_NUMBER, AT(cuda_wait_ns) },
	{ "usual_ns", FIELD_NUMBER, AT(usual_ns), OR_NULL },
	{ "stages", LIST(stages, 0, stage) },
	TIME_SPLIT,
	{ "size", FIELD_NUMBER, AT(size), OR_NULL | ADDED },
	{ "shape", FIELD_TEXT, AT(shape), OR_NULL | ADDED },
	{ "output_tokens", FIELD_NUMBER, AT(output_tokens), OR_NULL | ADDED },
	{ "like_size_ns", FIELD_NUMBER, AT(like_size_ns), OR_NULL | ADDED },
	{ "overlaps", FIELD_NUMBER, AT(overlaps), ADDED | NULL_IF, .flag = AT(lacks_overlaps) },
	{ "cause", FIELD_TEXT, AT(cause), OR_NULL | ADDED },
	{ "explanation", FIELD_TEXT, AT(explanation), OR_NULL | ADDED },
	IF_SETTLED("settled_ns", settled_ns),
	IF_SETTLED("settled_usual_ns", settled_usual_ns),
	{ NULL },
};
#undef RECORD

#define RECORD struct running_call
static const struct field running[] = {
	NAME_OF_ROW,
	{ "age_ns", FIELD_NUMBER, AT(call.age_ns) },
	{ "older", FIELD_FLAG, AT(call.older) },
	{ "usual_ns", FIELD_NUMBER, AT(usual_ns), OR_NULL },
	{ "overdue", FIELD_FLAG, AT(overdue) },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_thread
static const struct field thread[] = {
	{ "process", FIELD_NUMBER, AT(process) },
	{ "tid", FIELD_ID, AT(tid) },
	{ "name", FIELD_TEXT, AT(name), OR_NULL },
	{ "calls", FIELD_NUMBER, AT(calls) },
	{ "total_ns", FIELD_NUMBER, AT(total_ns) },
	{ "cuda_wait_ns", FIELD_NUMBER, AT(cuda_wait_ns) },
	{ "running", LIST(running, 0, running) },
	{ NULL },
};
#undef RECORD

#define RECORD struct snapshot_process
static const struct field process[] = {
	{ "file", FIELD_TEXT, AT(file), OR_NULL },
	{ "host", FIELD_TEXT, AT(host), OR_NULL },
	{ "pid", FIELD_ID, AT(pid) },
	{ "command", FIELD_TEXT, AT(command) },
	{ "note", FIELD_TEXT, AT(note), OR_NULL },
	{ "duration_ns", FIELD_NUMBER, AT(duration_ns) },
	{ "requests", FIELD_NUMBER, AT(requests) },
	{ "total_ns", FIELD_NUMBER, AT(total_ns) },
	{ "ops_ns", FIELD_NUMBER, AT(ops_ns) },
	{ "lost_events", FIELD_NUMBER, AT(lost_events) },
	{ "started", FIELD_TEXT, AT(started), OR_NULL | ADDED },
	{ "host_id", FIELD_TEXT, AT(host_id), OR_NULL | ADDED },
	{ "lacks_modules", FIELD_FLAG, AT(lacks_modules), ADDED },
	{ NULL },
};
#undef RECORD

#define RECORD struct finding
static const struct field finding[] = {
	{ "kind", FIELD_TEXT, AT(kind) },
	{ "text", FIELD_TEXT, AT(text) },
	{ NULL },
};
#undef RECORD

static const struct field note[] = { { "", FIELD_TEXT }, { NULL } };

#define RECORD struct execprof_snapshot
static const struct field target[] = {
	{ "pid", FIELD_ID, AT(overview.pid), OR_NULL },
	{ "command", FIELD_TEXT, AT(overview.command) },
	{ "python", FIELD_TEXT, AT(overview.python), OR_NULL },
	{ "launch_blocking", FIELD_FLAG, AT(overview.launch_blocking) },
	{ "host", FIELD_TEXT, AT(host), OR_NULL },
	{ "host_id", FIELD_TEXT, AT(host_id), OR_NULL | ADDED },
	{ "threads", FIELD_NUMBER, AT(processors.threads), SUM | OR_NULL | ADDED },
	{ "cpus", FIELD_NUMBER, AT(processors.cpus), MOST | OR_NULL | ADDED },
	{ "tsc_hz", FIELD_NUMBER, AT(tsc_hz), OR_NULL | ADDED },
	{ NULL },
};

static const struct field straggler[] = {
	{ "process", FIELD_NUMBER, AT(straggler.process) },
	{ "name", FIELD_TEXT, AT(straggler.row.name) },
	{ "pipeline", FIELD_TEXT, AT(straggler.row.pipeline), OR_NULL },
	{ "avg_ns", FIELD_NUMBER, AT(straggler.avg_ns) },
	{ "others_avg_ns", FIELD_NUMBER, AT(straggler.others_avg_ns) },
	{ NULL },
};

static const struct field summary[] = {
	{ "total_ns", FIELD_NUMBER, AT(overview.total_ns), SUM },
	{ "ops_ns", FIELD_NUMBER, AT(overview.ops_ns), SUM },
	{ "other_ns", FIELD_NUMBER, AT(other_ns) },
	{ "framework_tax", FIELD_FRACTION, AT(overview.framework_tax), OR_NULL },
	{ "requests", FIELD_NUMBER, AT(requests), SUM },
	{ "skipped", FIELD_NUMBER, AT(skipped), SUM },
	{ "note", FIELD_TEXT, AT(note), OR_NULL },
	{ "straggler", FIELD_OBJECT, AT(straggler.row.name), OR_NULL, straggler },
	{ "probes_ns", FIELD_NUMBER, AT(probes_ns), SUM },
	{ "uncertainty_ns", FIELD_NUMBER, AT(uncertainty_ns), SUM },
	{ "tax_uncertainty", FIELD_FRACTION, AT(tax_uncertainty), OR_NULL },
	{ "coverage", FIELD_TEXT, AT(overview.coverage), ADDED },
	{ "samples", FIELD_NUMBER, AT(overview.samples), SUM | ADDED | NULL_IF,
	  .flag = AT(lacks_samples) },
	{ "sampled_ns", FIELD_NUMBER, AT(overview.sampled_ns), SUM | ADDED | NULL_IF,
	  .flag = AT(lacks_samples) },
	IF_SETTLED("settled_total_ns", settled.total_ns),
	IF_SETTLED("settled_ops_ns", settled.ops_ns),
	IF_SETTLED("settled_error_ns", settled.error_ns),
	{ NULL },
};

static const struct field health[] = {
	{ "engine", FIELD_TEXT, AT(overview.engine) },
	{ "lost_events", FIELD_NUMBER, AT(overview.lost_events), SUM },
	{ "incomplete_calls", FIELD_NUMBER, AT(overview.incomplete_calls), SUM },
	{ "probe_hits", FIELD_NUMBER, AT(overview.probe_hits), SUM },
	{ "overhead_ns", FIELD_NUMBER, AT(overview.overhead_ns), SUM },
	{ "lost_calls", FIELD_NUMBER, AT(overview.lost_calls), SUM },
	{ NULL },
};

const struct field schema[] = {
	{ "target", FIELD_OBJECT, .members = target },
	{ "started", FIELD_TEXT, AT(started), OR_NULL },
	{ "duration_ns", FIELD_NUMBER, AT(overview.duration_ns) },
	{ "interval", FIELD_FLAG, AT(interval) },
	{ "methods", LIST(tables[EXECPROF_METHODS], 0, schema_row) },
	{ "components", LIST(tables[EXECPROF_COMPONENTS], 0, schema_row) },
	{ "cuda", LIST(tables[EXECPROF_CUDA], 0, schema_row) },
	{ "modules", LIST(tables[EXECPROF_MODULES], ADDED | NULL_IF, schema_row),
	  AT(lacks_modules) },
	{ "functions", LIST(functions, ADDED | NULL_IF, schema_function), AT(lacks_functions) },
	{ "generation", LIST(generation, ADDED | NULL_IF, schema_generation),
	  AT(lacks_generation) },
	{ "stacks", LIST(stacks, ADDED | NULL_IF, stack_frame), AT(lacks_stacks) },
	{ "groups", LIST(groups, 0, group) },
	{ "sync_sites", LIST(sites, 0, site) },
	{ "kernels", LIST(kernels, ADDED | NULL_IF, kernel), AT(lacks_kernels) },
	{ "compiles", LIST(compiles, 0, compile) },
	{ "programs", LIST(programs, 0, program) },
	{ "heaps", LIST(heaps, 0, heap) },
	{ "halide_profile", LIST(funcs, 0, func) },
	{ "tree", LIST(tree, 0, schema_branch) },
	{ "slowest", LIST(slowest, 0, request) },
	{ "threads", LIST(threads, 0, thread) },
	{ "processes", LIST(processes, 0, process) },
	{ "summary", FIELD_OBJECT, .members = summary },
	{ "health", FIELD_OBJECT, .members = health },
	{ "findings", LIST(findings, ADDED | NULL_IF, finding), AT(lacks_findings) },
	{ "notes", LIST(notes, 0, note) },
	{ NULL },
};
#undef RECORD

bool field__is_null(const struct field *field, const void *record)
{
	const void *value = field__in(field, record);

	if (field->traits & (NULL_IF | NULL_UNLESS))
		return *((const bool *)record + field->flag) == !!(field->traits & NULL_IF);
	if (!(field->traits & OR_NULL))
		return false;
	switch (field->type) {
	case FIELD_NUMBER:
		return !*(const uint64_t *)value;
	case FIELD_ID:
		return !*(const uint32_t *)value;
	case FIELD_FRACTION:
		return *(const double *)value < 0;
	default:
		return !*(const void *const *)value;
	}
}

const char *field__spell(const struct field *field, const void *record,
			 char number[FIELD_NUMBER_MAX])
{
	const void *value = field__in(field, record);

	if (field->type == FIELD_TEXT)
		return *(const char *const *)value;
	if (field->type == FIELD_TABLE)
		return schema_tables[*(const uint64_t *)value];
	if (field->type == FIELD_FLAG)
		return *(const bool *)value ? "true" : "false";
	if (field->type == FIELD_FRACTION)
		snprintf(number, FIELD_NUMBER_MAX, "%.9f", *(const double *)value);
	else if (field->type == FIELD_ID)
		snprintf(number, FIELD_NUMBER_MAX, "%u", *(const uint32_t *)value);
	else
		snprintf(number, FIELD_NUMBER_MAX, "%" PRIu64,
			 MIN(*(const uint64_t *)value, INT64_MAX));
	return number;
}

const struct field *schema__list(size_t offset)
{
	const struct field *field = schema;

	while (field->type != FIELD_LIST || field->offset != offset)
		field++;
	return field;
}

static void keep_most(const struct field *field, void *sum, const void *part)
{
	void *most = field__in(field, sum);
	const void *value = field__in(field, part);

	if (field->type == FIELD_FLAG)
		*(bool *)most |= *(const bool *)value;
	else
		*(uint64_t *)most = MAX(*(uint64_t *)most, *(const uint64_t *)value);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables above */
void schema__add(const struct field *fields, void *sum, const void *part)
{
	for (const struct field *field = fields; field->name; field++) {
		if (field->type == FIELD_OBJECT)
			schema__add(field->members, sum, part);
		else if (field->traits & SUM)
			add_to(field__in(field, sum), *(const uint64_t *)field__in(field, part));
		else if (field->traits & MOST)
			keep_most(field, sum, part);
		if (field->traits & (SUM | MOST) && field->traits & NULL_IF)
			*((bool *)sum + field->flag) |= *((const bool *)part + field->flag);
	}
}
