#include "runtimes/halide/profiler.h"

#include <string.h>

#include "base/clock.h"
#include "runtimes/halide/funcs.h"

#define READ_EVERY_NS (NS_PER_S / 2)

struct profile_reader {
	struct process *process;
};

static bool profile_read(struct profile_reader *reader, void *out, uint32_t size, uint64_t address)
{
	return process__read(reader->process, address, out, size);
}

/* Reads byte by byte, since the mapping may end with the name. */
static bool profile_name(struct profile_reader *reader, char *out, uint64_t address)
{
	memset(out, 0, PROFILE_NAME_MAX);
	for (int i = 0; i < PROFILE_NAME_MAX - 1 && (!i || out[i - 1]); i++) {
		if (!profile_read(reader, &out[i], 1, address + i))
			return false;
	}
	return out[0];
}

#include "halide_profile.h"

static struct func *func_of(struct profiler *profiler, const struct profile_record *record)
{
	char pipeline[PROFILE_NAME_MAX], name[PROFILE_NAME_MAX];

	snprintf(pipeline, sizeof(pipeline), "%.*s", PROFILE_NAME_MAX - 1, record->pipeline);
	snprintf(name, sizeof(name), "%.*s", PROFILE_NAME_MAX - 1, record->func);
	return funcs__find(&profiler->funcs, profiler->stats, pipeline, name);
}

static struct func_figures figures_of(const struct profile_record *record)
{
	return (struct func_figures){
		{ record->runs, record->time_ns, record->memory_total, record->num_allocs,
		  record->threads_sum, record->threads_samples },
		record->peaks,
	};
}

static void note_failure(struct profiler *profiler)
{
	stats__note(
		profiler->stats,
		"some figures of Halide's profiler could not be read, and are missing; those of Halide 14 to 21 can be, for %d pipelines of %d Funcs",
		PROFILE_PIPELINES_MAX, PROFILE_FUNCS_MAX);
}

void profiler__handle(struct profiler *profiler, const struct profile_event *event)
{
	if (!event->record.pipeline[0])
		note_failure(profiler);
	else if (event->is_run)
		func__end_run(func_of(profiler, &event->record), figures_of(&event->record),
			      event->run);
	else if (event->record.runs)
		func__bank(func_of(profiler, &event->record), figures_of(&event->record));
}

void profiler__add_state(struct profiler *profiler, const struct binary *binary, uint64_t address)
{
	struct profiler_state *state = address ? array__add(&profiler->states) : NULL;

	if (state)
		*state = (struct profiler_state){ binary->status, address };
}

void profiler__offer(struct profiler *profiler, const struct module *module)
{
	array__for_each(state, &profiler->states) {
		if (module->start && binary__same_file(&state->file, &module->binary->status)) {
			state->bias = module->bias;
			state->is_mapped = true;
		}
	}
}

/* A pipeline that BPF has just sent is still there until the reset has freed it. */
static bool read_pipeline(struct profile_reader *reader, uint64_t *address, uint32_t layout,
			  struct profiler *profiler)
{
	struct profile_record record;
	struct profile_links links;
	struct func *whole;

	if (!profile_pipeline(reader, *address, layout, &record, &links) ||
	    links.count > PROFILE_FUNCS_MAX)
		return false;
	*address = links.next;
	whole = record.runs ? func_of(profiler, &record) : NULL;
	if (!whole || (whole->last_banked.time_ns == record.time_ns &&
		       whole->last_banked.runs == record.runs))
		return true;
	func__stage(whole, figures_of(&record));
	for (uint64_t i = 0; i < links.count; i++) {
		if (!profile_func(reader, links.funcs, i, &record))
			return false;
		func__stage(func_of(profiler, &record), figures_of(&record));
	}
	return true;
}

static bool read_profile(struct profile_reader *reader, uint64_t state, struct profiler *profiler)
{
	const uint32_t layout = profile_layout(reader, state);
	uint64_t pipeline = profile_list(reader, state, layout);

	for (int i = 0; layout && pipeline && i < PROFILE_PIPELINES_MAX; i++) {
		if (!read_pipeline(reader, &pipeline, layout, profiler))
			return false;
	}
	return layout && !pipeline;
}

/* A read may meet a list in mid-change, so only failures in a row get a note. */
void profiler__read(struct profiler *profiler, bool at_once)
{
	struct profile_reader reader = { profiler->process };
	bool whole = true, present = true;

	if (!profiler->states.count ||
	    (!at_once && since(profiler->read_ns, clock__now()) < READ_EVERY_NS))
		return;
	profiler->read_ns = clock__now();
	process__begin_caching(profiler->process);
	array__for_each(state, &profiler->states) {
		if (state->is_mapped)
			whole &= read_profile(&reader, state->bias + state->address, profiler);
	}
	process__end_caching(profiler->process);
	/* The figures of a process that is ending, or of a library that has gone, stay. */
	array__for_each(state, &profiler->states) {
		if (state->is_mapped)
			present &= profile_read(&reader, &(char){ 0 }, 1,
						state->bias + state->address);
	}
	funcs__commit(&profiler->funcs, whole && present);
	if (!whole && present && profiler->failed)
		note_failure(profiler);
	profiler->failed = !whole;
}

void profiler__start_afresh(struct profiler *profiler)
{
	profiler__read(profiler, true);
	funcs__reset(&profiler->funcs);
}

static void reset(void *profiler)
{
	profiler__start_afresh(profiler);
}

static void copy_funcs(void *profiler, struct builder *builder)
{
	funcs__copy(&((struct profiler *)profiler)->funcs, builder);
}

void profiler__init(struct profiler *profiler, struct process *process, struct collector *collector)
{
	static const struct observer_ops ops = { .reset = reset, .end_snapshot = copy_funcs };

	*profiler = (struct profiler){ { &ops, profiler }, process, &collector->stats };
	collector__observe(collector, &profiler->observer);
}

void profiler__free(struct profiler *profiler)
{
	array__free(&profiler->states);
	funcs__free(&profiler->funcs);
}
