/* The part of runtimes/halide/halide.h for the figures of Halide's own profiler. */
#include "runtimes/halide/halide.h"

#include <string.h>

struct profile_reader {
	struct process *process;
};

static bool profile_read(struct profile_reader *reader, void *out, uint32_t size, uint64_t address)
{
	return process__read(reader->process, address, out, size);
}

/* Byte by byte, since its mapping may end with it. */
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

static struct func *func_of(struct collector *collector, const struct profile_record *record)
{
	char pipeline[PROFILE_NAME_MAX], name[PROFILE_NAME_MAX];

	snprintf(pipeline, sizeof(pipeline), "%.*s", PROFILE_NAME_MAX - 1, record->pipeline);
	snprintf(name, sizeof(name), "%.*s", PROFILE_NAME_MAX - 1, record->func);
	return funcs__find(&collector->funcs, &collector->stats, pipeline, name);
}

static struct func_figures figures_of(const struct profile_record *record)
{
	return (struct func_figures){
		{ record->runs, record->time_ns, record->memory_total, record->num_allocs },
		record->memory_peak,
		record->stack_peak,
	};
}

static void note_failure(struct collector *collector)
{
	stats__note(
		&collector->stats,
		"some figures of Halide's profiler could not be read, and are missing; those of Halide 14 to 21 can be, for %d pipelines of %d Funcs",
		PROFILE_PIPELINES_MAX, PROFILE_FUNCS_MAX);
}

void halide__bank_profile(struct collector *collector, const struct profile_event *event)
{
	if (!event->record.pipeline[0])
		note_failure(collector);
	else if (event->record.runs)
		func__bank(func_of(collector, &event->record), figures_of(&event->record));
}

void halide__place_profiler(struct halide *halide, const struct module *module)
{
	array__for_each(profiler, &halide->profilers) {
		if (module->start && binary__same_file(&profiler->file, &module->binary->status)) {
			profiler->bias = module->bias;
			profiler->is_mapped = true;
		}
	}
}

/* One that BPF has just sent is still there until the reset has freed it. */
static bool read_pipeline(struct profile_reader *reader, uint64_t *address, uint32_t layout,
			  struct collector *collector)
{
	struct profile_record record;
	struct profile_links links;
	struct func *whole;

	if (!profile_pipeline(reader, *address, layout, &record, &links) ||
	    links.count > PROFILE_FUNCS_MAX)
		return false;
	*address = links.next;
	whole = record.runs ? func_of(collector, &record) : NULL;
	if (!whole || whole->banked_ns == record.time_ns)
		return true;
	func__stage(whole, figures_of(&record));
	for (uint64_t i = 0; i < links.count; i++) {
		if (!profile_func(reader, links.funcs, i, &record))
			return false;
		func__stage(func_of(collector, &record), figures_of(&record));
	}
	return true;
}

static bool read_profile(struct profile_reader *reader, uint64_t state, struct collector *collector)
{
	const uint32_t layout = profile_layout(reader, state);
	uint64_t pipeline = profile_list(reader, state, layout);

	for (int i = 0; layout && pipeline && i < PROFILE_PIPELINES_MAX; i++) {
		if (!read_pipeline(reader, &pipeline, layout, collector))
			return false;
	}
	return layout && !pipeline;
}

/* A read may meet a list in mid-change, so only failures in a row are worth a word. */
void halide__read_profiles(struct halide *halide, struct collector *collector)
{
	struct profile_reader reader = { halide->process };
	bool whole = true, present = true;

	if (!halide->profilers.count)
		return;
	process__begin_caching(halide->process);
	array__for_each(profiler, &halide->profilers) {
		if (profiler->is_mapped)
			whole &= read_profile(&reader, profiler->bias + profiler->state, collector);
	}
	process__end_caching(halide->process);
	/* The figures of a process that is ending, or of a library that has gone, stay. */
	array__for_each(profiler, &halide->profilers) {
		if (profiler->is_mapped)
			present &= profile_read(&reader, &(char){ 0 }, 1,
						profiler->bias + profiler->state);
	}
	funcs__commit(&collector->funcs, whole && present);
	if (!whole && present && halide->failed)
		note_failure(collector);
	halide->failed = !whole;
}
