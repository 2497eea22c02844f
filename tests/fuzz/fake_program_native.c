/* Steps of the fake program that call native functions, Halide and CUDA. */
#include "fake_program.h"

#include "cpython/lines.h"
#include "runtimes/cuda/cuda.h"
#include "runtimes/cuda/cuda_calls.h"
#include "runtimes/halide/halide.h"
#include "runtimes/halide/jit.h"

#define STACK_TOP 0x7ffc00001000ULL
#define FRAME_BYTES 64
#define NOT_READY 600

/* Sites are made as they are needed. Returns its number. */
static uint32_t add_site(struct fake_program *program, struct native_site site)
{
	struct native_calls *calls = native__calls(program->tracee->native);
	struct native_site *added = array__add(&calls->sites);

	require(added);
	*added = site;
	return calls->sites.count - 1;
}

static struct label *label_of(const struct fake_program *program, enum label_kind kind,
			      const char *name)
{
	return stats__label(&program->tracee->collector.stats, kind, name);
}

/* With the stack pointer of the innermost call. */
static struct native_event describe_hit(struct fake_program *program, uint32_t site)
{
	return (struct native_event){ fake_program__head(program, EVENT_NATIVE),
				      STACK_TOP -
					      FRAME_BYTES * program->native[program->thread].depth,
				      site };
}

static bool push(struct fake_program *program, uint32_t site)
{
	size_t *depth = &program->native[program->thread].depth;

	if (*depth == FAKE_DEPTH_MAX)
		return false;
	program->honest = false; /* it may outlast the Python call that made it */
	program->native[program->thread].sites[(*depth)++] = site;
	return true;
}

void fake_program__native_call(struct fake_program *program)
{
	static const char *const names[] = { "f", "g", "ns::run(int)" };
	const uint8_t traits = input__byte(program->input);
	struct label *label = label_of(program, LABEL_METHOD, input__pick(program->input, names));
	const uint32_t site =
		add_site(program, (struct native_site){ NATIVE_ENTER, label, .loops = traits & 1,
							.jumps_on = traits & 2 });
	struct native_event event;

	if (!(traits & 4) && !push(program, site)) /* else it is a jump */
		return;
	program->honest = false;
	event = describe_hit(program, site);
	fake_tracer__send(&event.head, sizeof(event));
}

void fake_program__native_return(struct fake_program *program)
{
	static const uint32_t results[] = { 0, 0, 0, 0, 0, 0, NOT_READY, 1 };
	struct native_event event;

	if (!program->native[program->thread].depth)
		return;
	fake_process.now_ns += input__rarely(program->input, 2) ? 3 * NS_PER_MS : 0;
	event = describe_hit(program, NATIVE_SITE_RETURN);
	event.sp += sizeof(uint64_t);
	event.value = input__pick(program->input, results);
	event.delay_us = input__rarely(program->input, 8) ? input__number(program->input) : 0;
	program->native[program->thread].depth--;
	fake_tracer__send(&event.head, sizeof(event));
}

/* In any order, and with any value. */
void fake_program__halide_hook(struct fake_program *program)
{
	static native_hook_fn *const hooks[] = {
		jit__await_run,	    jit__begin_run, jit__end_run,     jit__await_compile,
		jit__begin_compile, heap__allocate, heap__take_block, heap__free_block,
	};
	struct input *input = program->input;
	struct label *label = label_of(program, LABEL_METHOD, "pipeline");
	struct halide *halide = native__runtime(program->tracee->native, &halide_runtime);
	struct native_site site = {
		NATIVE_HOOK,
		label,
		.condition = CONDITION_ALWAYS,
		.hook = input__pick(input, hooks),
	};
	struct native_event event;

	if (!halide)
		return;
	site.runtime = &halide->runtime;
	site.context = &halide->heap;
	event = describe_hit(program, add_site(program, site));
	heap__add_pipeline(&halide->heap, label);
	event.sp -= FRAME_BYTES * input__choice(input, 2);
	event.value = input__number(input);
	program->honest = false;
	fake_tracer__send(&event.head, sizeof(event));
}

void fake_program__halide_profile(struct fake_program *program)
{
	struct profile_event event = { fake_program__head(program, EVENT_PROFILE) };
	struct input *input = program->input;

	memset(event.record.pipeline, input__byte(input), sizeof(event.record.pipeline));
	memset(event.record.func, input__byte(input), sizeof(event.record.func));
	event.record.runs = input__number(input);
	event.record.time_ns = event.record.peaks.memory = input__number(input);
	event.run = event.record.peaks;
	event.is_run = event.record.time_ns % 2;
	fake_tracer__send(&event.head, sizeof(event));
}

/* An exit, a throw or a catch, on any stack. */
void fake_program__native_stray(struct fake_program *program)
{
	static const enum native_action actions[] = { NATIVE_EXIT, NATIVE_TAIL_CALL, NATIVE_THROW,
						      NATIVE_CATCH };
	struct input *input = program->input;
	struct native_site site = { input__pick(input, actions) };
	struct native_event event;

	site.condition = (int)input__choice(input, 17) + CONDITION_ALWAYS;
	if (site.action >= NATIVE_EXIT && input__rarely(input, 2))
		site.label = label_of(program, LABEL_METHOD, "f");
	event = describe_hit(program, add_site(program, site));
	event.flags = input__number(input);
	if (input__rarely(input, 4))
		event.sp = fake_python__value(program->python, input);
	else
		event.sp += FRAME_BYTES * input__choice(input, 3);
	program->honest = false;
	fake_tracer__send(&event.head, sizeof(event));
}

/* Each verb is as likely as another, though some have many more entry points. */
static const struct cuda_entry *choose_entry(struct input *input)
{
	const enum gpu_verb verb = input__choice(input, GPU_LOAD + 1);
	const struct cuda_entry *chosen = cuda_entries;
	size_t skipped = input__choice(input, 64);

	for (const struct cuda_entry *entry = cuda_entries; entry->name; entry++) {
		if (entry->verb != verb)
			continue;
		chosen = entry;
		if (!skipped--)
			break;
	}
	return chosen;
}

static void describe_caller(struct fake_program *program, struct cuda_event *event)
{
	const struct fake_python *python = program->python;

	for (size_t i = 0, count = input__choice(program->input, 3); i < count; i++) {
		const uint64_t code = fake_python__value(python, program->input);

		event->frames[i] = (struct py_place){ code, (int32_t)input__number(program->input),
						      py_code__stamp(&python->py, code) };
		event->returns[i] = code;
	}
}

void fake_program__cuda_entry(struct fake_program *program)
{
	struct input *input = program->input;
	const struct cuda_entry *entry = choose_entry(input);
	const uint32_t site = add_site(
		program, (struct native_site){
				 NATIVE_ENTER, label_of(program, LABEL_DEVICE, entry->name),
				 .runtime = native__runtime(program->tracee->native, &cuda_runtime),
				 .signature = cuda_entry__index(entry),
				 .is_variant = input__rarely(input, 8) });
	struct cuda_event event = { 0 };

	if (!push(program, site))
		return;
	event.call = describe_hit(program, site);
	/* Few handles, so that calls meet on them. */
	for (int value = 0; value < CUDA_FUNCTION; value++) {
		if (entry->sources[value].word || gpu_verb__launches(entry->verb))
			event.values[value] = input__rarely(input, 4) ? input__number(input)
								      : input__choice(input, 5);
	}
	if (gpu_call__may_block(entry->verb, entry->direction))
		describe_caller(program, &event);
	fake_tracer__send(&event.call.head, gpu_verb__launches(entry->verb)
						    ? offsetof(struct cuda_event, returns[1])
						    : sizeof(event));
}

void fake_program__cuda_call(struct fake_program *program)
{
	fake_program__cuda_entry(program);
	fake_program__native_return(program);
}
