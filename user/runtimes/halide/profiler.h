/*
 * Reads the figures of Halide's own profiler, where a pipeline was compiled with it.
 *
 * The target adds them up until it prints and resets them. BPF sends what it had at that moment,
 * and what it has gathered since is read from its memory twice a second. From Halide 19, BPF also
 * sends the peaks of each ahead-of-time run as it ends. funcs.h keeps the sums.
 */
#pragma once

#include "native/runtime.h"

struct profiler {
	struct observer observer;
	struct process *process;
	struct stats *stats;
	ARRAY(struct profiler_state {
		struct stat file;
		uint64_t address; /* of halide_profiler_state, in that file's terms */
		uint64_t bias;
		bool is_mapped;
	})
	states;
	struct map funcs;
	uint64_t read_ns; /* when the states were last read */
	bool failed;	  /* that reading did */
};

void profiler__init(struct profiler *profiler, struct process *process,
		    struct collector *collector);
void profiler__add_state(struct profiler *profiler, const struct binary *binary, uint64_t address);
/* A file is mapped, which may be that of a state. */
void profiler__offer(struct profiler *profiler, const struct module *module);
/* Reads the figures that ahead-of-time pipelines have now. Unless `at_once`, only when due. */
void profiler__read(struct profiler *profiler, bool at_once);
/* Counts from the figures that the target has now. */
void profiler__start_afresh(struct profiler *profiler);
void profiler__handle(struct profiler *profiler, const struct profile_event *event);
void profiler__free(struct profiler *profiler);
