/* The part of fake_program.h that calls Python functions, under probes and under watchpoints. */
#include "fake_program.h"

#include <string.h>

#include "arch/arch.h"
#include "base/clock.h"

static const char *const names[] = { "__call__",  "forward", "work",	"__main__", ".",
				     ".__init__", "step",    "execute", NULL };

struct event fake_program__head(struct fake_program *program, enum event_type type)
{
	const uint8_t after_gap = program->after_gap;

	program->after_gap = 0;
	fake_process.now_ns += 20000;
	fake_tracer.counts.hits++;
	fake_tracer.counts.cost_ns += 1000;
	return (struct event){ clock__now(),
			       fake_tracer.counts.cost_ns,
			       FAKE_FIRST_TID + program->thread,
			       program->image,
			       type,
			       after_gap };
}

static struct py_code_event describe_code(struct fake_program *program, enum fake_function function)
{
	struct py_code_event event = {
		fake_program__head(program, EVENT_PY_CODE),
		program->python->codes[function],
		program->python->globals,
		1 + function,
		fake_definitions[function].flags,
		.wrapper = function == FUNCTION_WRAPPER,
		.callee = true,
		.module_width = function != FUNCTION_GENERATOR,
		.qualname_width = function != FUNCTION_GENERATOR,
		.has_handlers = function % 2 || program->python->py.layout->probe.minor == 10,
	};

	if (function != FUNCTION_GENERATOR) { /* whose name could not be copied */
		snprintf(event.module, sizeof(event.module), "__main__");
		snprintf(event.qualname, sizeof(event.qualname), "%s",
			 fake_definitions[function].qualname);
	}
	return event;
}

/* All that any event can say of the call at that depth of the running thread. */
static struct watch_event describe_call(const struct fake_program *program, size_t depth)
{
	const struct fake_python *python = program->python;
	const struct fake_thread *thread = &python->threads[program->thread];
	const enum fake_function function = thread->running[depth];
	const enum fake_class class = fake_definitions[function].owner;
	const uint64_t frame = fake_python__frame(python, program->thread, depth);
	const uint64_t shift =
		py_layout__has_data_stack(python->py.layout) ? 0 : python->frame_size;
	struct watch_event event = {
		.call = { .frame = frame,
			  .code = 1 + function,
			  .position = 1,
			  .place = frame - shift,
			  .callees_place = frame + python->frame_size - shift,
			  .code_address = python->codes[function],
			  .self = python->instances[class],
			  .self_type = python->types[class] },
		.thread_state = thread->state,
		.caller_code = depth ? python->codes[thread->running[depth - 1]] : 0,
		.caller_position = 8,
	};

	event.call.function = event.call.innermost = python->functions[function];
	if (function == FUNCTION_WRAPPER)
		snprintf(event.call.alias, sizeof(event.call.alias), "__call__");
	return event;
}

static void send(struct fake_program *program, struct watch_event event, enum event_type type)
{
	size_t size = offsetof(struct py_event, place);

	if (type == EVENT_PY_ENTER)
		size = event.call.alias[0] ? sizeof(event.call) : offsetof(struct py_event, alias);
	else if (type == EVENT_WATCH_STRAY)
		size = sizeof(event.call.head);
	else if (type >= EVENT_WATCH_PUSH)
		size = type == EVENT_WATCH_RELEASE ? sizeof(event.call) : sizeof(event);
	event.call.head = fake_program__head(program, type);
	fake_tracer__send(&event.call.head, size);
}

static void hit_probe(struct fake_program *program, struct watch_event event, enum event_type type)
{
	if (!(fake_tracer.detached & 1U << PY_BATCH_CALLS))
		send(program, event, type);
}

static void hit_watchpoints(struct fake_program *program, struct watch_event event, bool begins)
{
	const uint64_t slot =
		fake_tracer
			.slots[(FAKE_FIRST_TID + program->thread) % ARRAY_SIZE(fake_tracer.slots)];

	event.ip = begins ? program->code.after_store : program->code.after_load;
	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		if (fake_tracer.shared.watched[i].address != event.call.code_address)
			continue;
		fake_tracer.shared.watched[i].hits++;
		send(program, event, begins ? EVENT_WATCH_PUSH : EVENT_WATCH_POP);
	}
	if (slot != event.call.frame + program->python->py.layout->probe.frame_namespace)
		return;
	fake_tracer.slot_hits++;
	send(program, event, EVENT_WATCH_SLOT);
}

/* The fake instances are called by their first function, and their frames stand for C's. */
static struct instance_event describe_instance(struct fake_program *program, size_t depth,
					       enum event_type type)
{
	const struct watch_event call = describe_call(program, depth);

	return (struct instance_event){
		fake_program__head(program, type),
		.sp = 0x7000000 - 64 * depth,
		.caller =
			depth ? fake_python__frame(program->python, program->thread, depth - 1) : 0,
		.stack_top = call.call.frame,
		.condition = CONDITION_ALWAYS,
		.self = call.call.self,
		.type = call.call.self_type,
		.caller_code = call.caller_code,
	};
}

static void hit_instance_probe(struct fake_program *program, size_t depth, enum event_type type)
{
	const enum fake_function function =
		program->python->threads[program->thread].running[depth];
	struct instance_event event;

	if (fake_tracer.detached & 1U << PY_BATCH_INSTANCES ||
	    (function != FUNCTION_WRAPPER && function != FUNCTION_FORWARD))
		return;
	event = describe_instance(program, depth, type);
	fake_tracer__send(&event.head, type == EVENT_INSTANCE_CALL
					       ? offsetof(struct instance_event, value)
					       : offsetof(struct instance_event, self));
}

void fake_program__call(struct fake_program *program, enum fake_function function)
{
	const size_t depth = program->python->threads[program->thread].depth;

	if (!fake_python__call(program->python, program->thread, function))
		return;
	if (!program->introduced[function]) {
		const struct py_code_event event = describe_code(program, function);

		fake_tracer__send(&event.head, sizeof(event));
	}
	program->introduced[function] = program->seen_begin[program->thread][depth] = true;
	hit_instance_probe(program, depth, EVENT_INSTANCE_CALL);
	hit_watchpoints(program, describe_call(program, depth), true);
	hit_probe(program, describe_call(program, depth), EVENT_PY_ENTER);
}

void fake_program__call_any(struct fake_program *program)
{
	fake_program__call(program, input__choice(program->input, FUNCTION_SCRIPT));
}

void fake_program__return(struct fake_program *program)
{
	const struct fake_thread *thread = &program->python->threads[program->thread];
	struct watch_event event;

	if (!fake_python__return(program->python, program->thread))
		return;
	event = describe_call(program, thread->depth);
	if (thread->running[thread->depth] == FUNCTION_GENERATOR) {
		hit_probe(program, event, EVENT_PY_SUSPEND);
		hit_probe(program, event, EVENT_PY_RESUME);
	}
	hit_probe(program, event, EVENT_PY_RETURN);
	hit_watchpoints(program, event, false);
	hit_instance_probe(program, thread->depth, EVENT_INSTANCE_RETURN);
	program->whole_calls[thread->running[thread->depth]] +=
		program->seen_begin[program->thread][thread->depth];
}

/* It is left open, for other steps to add to. */
void fake_program__request(struct fake_program *program)
{
	fake_program__call(program, FUNCTION_WRAPPER);
	fake_program__call(program, FUNCTION_CALL);
	for (size_t stages = input__choice(program->input, 4); stages; stages--) {
		fake_program__call_any(program);
		fake_program__return(program);
	}
}

/* Changes words after the head, up to `end`. Flags lie beyond it, since BPF makes those. */
static void falsify(struct fake_program *program, struct event *event, size_t end)
{
	const size_t words = (end - sizeof(*event)) / sizeof(uint64_t);

	program->honest = false;
	for (size_t count = input__choice(program->input, 4); count; count--) {
		const size_t word = input__choice(program->input, words);
		const uint64_t value = fake_python__value(program->python, program->input);

		memcpy((uint64_t *)(event + 1) + word, &value, sizeof(value));
	}
}

/* An event of one of the types that have records of their own. */
static void send_false_other(struct fake_program *program, enum event_type type)
{
	struct input *input = program->input;
	struct instance_event instance =
		describe_instance(program, input__choice(input, FAKE_DEPTH_MAX), type);
	struct definition_event definition = { instance.head, input__number(input), "__main__" };

	program->honest = false;
	instance.is_rewired = input__rarely(input, 2);
	instance.value = fake_python__value(program->python, input);
	instance.value_type = fake_python__value(program->python, input);
	if (input__rarely(input, 2))
		instance.self = fake_python__value(program->python, input);
	falsify(program, &instance.head, offsetof(struct instance_event, flags));
	if (type == EVENT_PY_DEFINITION)
		fake_tracer__send(&definition.head, sizeof(definition));
	else if (type == EVENT_PY_GREENLET)
		fake_tracer__send(&instance.head, sizeof(struct greenlet_event));
	else if (!(fake_tracer.detached & 1U << PY_BATCH_INSTANCES))
		fake_tracer__send(&instance.head, sizeof(instance));
}

void fake_program__false_step(struct fake_program *program)
{
	struct input *input = program->input;
	const enum event_type type = input__choice(input, EVENT_NATIVE);
	const size_t depth = program->python->threads[program->thread].depth;
	struct watch_event event = describe_call(
		program, (depth + FAKE_DEPTH_MAX - input__choice(input, 4)) % FAKE_DEPTH_MAX);

	if (type >= EVENT_PY_DEFINITION && type < EVENT_WATCH_PUSH) {
		send_false_other(program, type);
		return;
	}
	if (input__rarely(input, 4)) {
		char alias[PY_ALIAS_MAX + 1] = "";

		input__text(input, names, alias, sizeof(alias));
		memcpy(event.call.alias, alias, sizeof(event.call.alias));
	}
	if (input__rarely(input, 4)) /* its arguments were gone by the time of the hit */
		event.call.self = event.call.self_type = 0;
	event.unreadable = input__rarely(input, 8);
	event.caller_position = (int32_t)input__number(input);
	falsify(program, &event.call.head, offsetof(struct watch_event, caller_position));
	send(program, event, type == EVENT_PY_CODE ? EVENT_PY_RAISE : type);
}

void fake_program__false_code(struct fake_program *program)
{
	struct input *input = program->input;
	struct py_code_event event = describe_code(program, input__choice(input, FUNCTIONS));
	char name[PY_QUALNAME_MAX + 1] = "";

	event.wrapper = input__rarely(input, 2);
	event.callee = input__rarely(input, 2);
	event.qualname_width = input__choice(input, 8);
	event.handlers_size = input__number(input);
	input__fill(input, event.handlers, input__choice(input, 8));
	input__text(input, names, name, sizeof(name));
	memcpy(event.qualname, name, sizeof(event.qualname));
	if (input__rarely(input, 4))
		memcpy(event.module, name, sizeof(event.module));
	if (input__rarely(input, 3)) {
		strcpy(event.qualname, "_compile");
		strcpy(event.module, "torch._dynamo.convert_frame");
	}
	falsify(program, &event.head, offsetof(struct py_code_event, wrapper));
	fake_tracer__send(&event.head, sizeof(event));
}
