/*
 * Reading the figures of Halide's own profiler. BPF does so just before they change, and user
 * space in between. Each first defines struct profile_reader, and these:
 *
 *	bool profile_read(struct profile_reader *, void *out, __u32 size, __u64 address)
 *	bool profile_name(struct profile_reader *, char out[PROFILE_NAME_MAX], __u64 address)
 */
#pragma once

#include "protocol.h"

struct halide_pipeline_stats {
	__u64 time, memory_current, memory_peak, memory_total, active_threads[2];
	__u64 name, funcs, next;
	__u32 num_funcs;
	__u32 counts[3]; /* and one more before Halide 19 */
};

struct halide_func_stats {
	__u64 time, memory_current, memory_peak, memory_total, stack_peak, active_threads[2];
	__u64 name;
	__u32 num_allocs;
};

/* The start of halide_profiler_instance_state, which is one run's. It came with Halide 19. */
struct halide_run_stats {
	__u64 billed_time, start_time, memory_current, memory_peak, memory_total, active_threads[2];
	__u64 next, previous, pipeline, funcs;
	__u32 current_func, threads, samples, num_allocs, is_counted;
};

/* By where halide_profiler_state has its list. Later versions have neither. */
enum profile_layout {
	PROFILE_OF_19_TO_21 = 8,
	PROFILE_OF_14_TO_18 = 24,
	PROFILE_UNKNOWN = 0,
};

static __always_inline __u64 profile_list(struct profile_reader *reader, __u64 state, __u32 layout)
{
	__u64 first = 0;

	return profile_read(reader, &first, sizeof(first), state + layout) ? first : 0;
}

/* Every pipeline's first Func is "overhead", which shows that the layout is the right one. */
static __always_inline bool profile_fits(struct profile_reader *reader, __u64 pipeline)
{
	const __u64 offsets[] = { __builtin_offsetof(struct halide_pipeline_stats, funcs),
				  __builtin_offsetof(struct halide_func_stats, name), 0 };
	__u64 word = pipeline;

	for (int i = 0; i < 3; i++) {
		if (!word || !profile_read(reader, &word, sizeof(word), word + offsets[i]))
			return false;
	}
	return word == 0x646165687265766f; /* those eight letters */
}

/* An empty list goes by the later layout, and is then empty by that too. */
static __always_inline __u32 profile_layout(struct profile_reader *reader, __u64 state)
{
	const __u64 first = profile_list(reader, state, PROFILE_OF_19_TO_21);
	__u64 word;

	if (!first || profile_fits(reader, first))
		return PROFILE_OF_19_TO_21;
	if (profile_read(reader, &word, sizeof(word), first))
		return PROFILE_UNKNOWN;
	word = profile_list(reader, state, PROFILE_OF_14_TO_18);
	return !word || profile_fits(reader, word) ? PROFILE_OF_14_TO_18 : PROFILE_UNKNOWN;
}

/* Where a pipeline leads. */
struct profile_links {
	__u64 next;
	__u64 funcs;
	__u64 count;
};

static __always_inline bool profile_pipeline(struct profile_reader *reader, __u64 address,
					     __u32 layout, struct profile_record *record,
					     struct profile_links *links)
{
	const bool is_early = layout == PROFILE_OF_14_TO_18;
	struct halide_pipeline_stats stats;
	__u32 early_allocs = 0;

	if (!profile_read(reader, &stats, sizeof(stats), address) ||
	    (is_early &&
	     !profile_read(reader, &early_allocs, sizeof(early_allocs), address + sizeof(stats))))
		return false;
	record->func[0] = '\0';
	record->runs = is_early ? stats.counts[1] : stats.counts[0];
	record->time_ns = stats.time;
	record->memory_total = stats.memory_total;
	record->num_allocs = is_early ? early_allocs : stats.counts[2];
	record->threads_sum = stats.active_threads[0];
	record->threads_samples = stats.active_threads[1];
	record->peaks = (struct profile_peaks){ stats.memory_peak, 0 };
	*links = (struct profile_links){ stats.next, stats.funcs, stats.num_funcs };
	return profile_name(reader, record->pipeline, stats.name);
}

/* The record keeps its pipeline's name and runs. */
static __always_inline bool profile_func(struct profile_reader *reader, __u64 funcs, __u64 index,
					 struct profile_record *record)
{
	struct halide_func_stats stats;

	if (!profile_read(reader, &stats, sizeof(stats), funcs + index * sizeof(stats)))
		return false;
	record->time_ns = stats.time;
	record->memory_total = stats.memory_total;
	record->num_allocs = stats.num_allocs;
	record->threads_sum = stats.active_threads[0];
	record->threads_samples = stats.active_threads[1];
	record->peaks = (struct profile_peaks){ stats.memory_peak, stats.stack_peak };
	return profile_name(reader, record->func, stats.name);
}
