/*
 * Reads chains of frames while their threads run, so any link may be stale. The careful reader,
 * read_stack(), checks that each frame has a code object and repeats until two readings end at the
 * same outermost frame. The sampler, sample_stack(), reads once, a page at a time, and leaves torn
 * stacks to the statistics.
 */
#include "cpython/stacks.h"

#include <string.h>
#include <sys/param.h>

#include "cpython/code.h"
#include "cpython/heap.h"

#define THREADS_MAX 16384
#define FRAMES_MAX 16384
#define FRAMES_IN_ALL_MAX (1 << 20)
#define ATTEMPTS 50
#define FRAME_HEAD_BYTES 80
#define WINDOW_BYTES 4096
#define GLIBC_PTHREAD_TID 0x2d0

static uint64_t reference_in(const uint8_t *copy, int offset)
{
	uint64_t word;

	memcpy(&word, copy + offset, sizeof(word));
	return PY_UNTAG(word);
}

/* A frame that has reached its RETURN or YIELD has already passed the probe that would close it. */
static bool is_leaving(const struct py_runtime *py, uint64_t frame)
{
	const uint8_t *roles = py->layout->probe.opcode_roles;
	const uint64_t instruction = py__field(py, frame, py->layout->probe.frame_instruction);
	uint8_t opcode;

	return py_layout__has_data_stack(py->layout) &&
	       process__read(py->process, instruction, &opcode, 1) &&
	       (roles[opcode] == PY_OP_RETURN || roles[opcode] == PY_OP_YIELD);
}

static uint64_t current_frame(const struct py_runtime *py, uint64_t thread)
{
	const struct py_probe_layout *layout = &py->layout->probe;

	if (layout->thread_cframe)
		thread = py__field(py, thread, layout->thread_cframe);
	return py__field(py, thread, layout->thread_frame);
}

static struct py_frame frame_of(const struct py_runtime *py, uint32_t tid, uint64_t address,
				const uint8_t copy[FRAME_HEAD_BYTES])
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const bool has_function = py_layout__has_data_stack(py->layout);

	return (struct py_frame){
		.tid = tid,
		.address = address,
		.previous = reference_in(copy, layout->frame_previous),
		.code = reference_in(copy, layout->frame_code),
		.function = has_function ? reference_in(copy, layout->frame_function) : 0,
		.globals = reference_in(copy, layout->frame_globals),
	};
}

static void reverse(struct py_stack *stack)
{
	const size_t count = stack->frames.count;

	for (size_t i = 0; i < count / 2; i++) {
		const struct py_frame inner = stack->frames.items[i];

		stack->frames.items[i] = stack->frames.items[count - 1 - i];
		stack->frames.items[count - 1 - i] = inner;
	}
}

/*
 * Innermost first. False if the chain led to something that is not a frame, as it may while the
 * thread runs.
 */
static bool read_chain(struct py_stack *stack, const struct py_runtime *py, uint64_t thread,
		       long *budget)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	uint64_t address = current_frame(py, thread), landmark = 0;
	uint8_t copy[FRAME_HEAD_BYTES] = { 0 };

	stack->frames.count = 0;
	for (int depth = 0; address;
	     depth++, address = reference_in(copy, layout->frame_previous)) {
		if (depth == FRAMES_MAX || address == landmark || (*budget)-- <= 0 ||
		    !process__read(py->process, address, copy,
				   MIN(sizeof(copy), layout->frame_locals)))
			return false;
		if ((depth & (depth - 1)) == 0) /* Brent's way of noticing a cycle */
			landmark = address;
		if (layout->frame_owner && copy[layout->frame_owner] >= PY_FRAME_OF_C_STACK)
			continue;
		if (py__type_of(py, reference_in(copy, layout->frame_code)) != py->code_type)
			return false;
		if (!depth && is_leaving(py, address))
			continue;
		if (!array__push(&stack->frames, frame_of(py, stack->tid, address, copy)))
			return false;
	}
	return true;
}

static uint32_t tid_of(const struct py_runtime *py, uint64_t thread)
{
	const uint64_t id = py__field(py, thread, py->layout->thread_id);

	return py_layout__has_data_stack(py->layout) ? id : py__int(py, id, GLIBC_PTHREAD_TID);
}

static void read_stack(struct py_stack *stack, const struct py_runtime *py, uint64_t thread,
		       long *budget)
{
	uint64_t previous_base = UINT64_MAX;
	size_t count = 0;

	stack->tid = tid_of(py, thread);
	stack->whole = false;
	for (int attempt = 0; !stack->whole && attempt < ATTEMPTS; attempt++) {
		uint64_t base;

		if (!read_chain(stack, py, thread, budget))
			continue;
		count = stack->frames.count;
		base = count ? stack->frames.items[count - 1].address : 0;
		stack->whole = base == previous_base;
		previous_base = base;
	}
	stack->frames.count = stack->whole ? count : 0;
	reverse(stack);
}

static uint64_t first_thread(const struct py_runtime *py)
{
	return py__field(py, py_heap__interpreter(py), py->layout->interpreter_threads);
}

/* The state of a thread that has yet to start may bear its creator's id, but has no frame. */
void py_stack__read(struct py_stack *stack, const struct py_runtime *py, uint32_t tid)
{
	uint64_t thread = first_thread(py);

	stack->frames.count = 0;
	stack->whole = false;
	for (int i = 0; thread && !stack->frames.count && i < THREADS_MAX; i++) {
		if (tid_of(py, thread) == tid)
			read_stack(stack, py, thread, &(long){ FRAMES_IN_ALL_MAX });
		thread = py__field(py, thread, py->layout->thread_next);
	}
}

const struct py_frame *py_stack__find(const struct py_stack *stack, uint64_t frame)
{
	array__for_each(each, &stack->frames) {
		if (each->address == frame)
			return each;
	}
	return NULL;
}

/* A copy of a page, and of as much of the next as a frame's head may take. */
struct window {
	uint64_t start, end;
	uint8_t bytes[WINDOW_BYTES + FRAME_HEAD_BYTES];
};

/* Callers lie below their callees, so one read serves many frames. NULL if it is unreadable. */
static const uint8_t *look_through(struct window *window, const struct py_runtime *py,
				   uint64_t frame)
{
	const uint64_t end = frame + MIN(FRAME_HEAD_BYTES, py->layout->probe.frame_locals);

	if (frame < window->start || end > window->end || end < frame) {
		window->start = frame - frame % WINDOW_BYTES;
		window->end = end;
		if (!process__read(py->process, window->start, window->bytes, end - window->start))
			return NULL;
	}
	return window->bytes + (frame - window->start);
}

static void sample_stack(struct py_stack *stack, const struct py_runtime *py, uint64_t thread)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	uint64_t address = current_frame(py, thread);
	/* From 3.12 the chain goes back and forth between the data stack and the C stack. */
	struct window windows[2];
	int latest = 0;

	windows[0].start = windows[0].end = windows[1].start = windows[1].end = 0;
	stack->frames.count = 0;
	stack->tid = address ? tid_of(py, thread) : 0;
	for (int depth = 0; address && depth < PY_SAMPLED_FRAMES_MAX; depth++) {
		const uint8_t *copy;

		if (address / WINDOW_BYTES != windows[latest].start / WINDOW_BYTES)
			latest = !latest;
		copy = look_through(&windows[latest], py, address);
		if (!copy) {
			stack->frames.count = 0;
			break;
		}
		if (!layout->frame_owner || copy[layout->frame_owner] < PY_FRAME_OF_C_STACK)
			array__push(&stack->frames, frame_of(py, stack->tid, address, copy));
		address = reference_in(copy, layout->frame_previous);
	}
	stack->whole = !address;
	reverse(stack);
}

bool py_stacks__sample(const struct py_runtime *py,
		       void (*visit)(const struct py_stack *stack, void *context), void *context)
{
	uint64_t thread = first_thread(py), landmark = 0;
	struct py_stack stack = { .whole = false };
	int count = 0;

	for (; thread && thread != landmark && count < PY_SAMPLED_THREADS_MAX; count++) {
		if ((count & (count - 1)) == 0) /* Brent's way of noticing a cycle */
			landmark = thread;
		sample_stack(&stack, py, thread);
		if (stack.frames.count)
			visit(&stack, context);
		thread = py__field(py, thread, py->layout->thread_next);
	}
	array__free(&stack.frames);
	return count < PY_SAMPLED_THREADS_MAX;
}

void py_stacks__for_each(const struct py_runtime *py,
			 void (*visit)(const struct py_stack *stack, void *context), void *context)
{
	uint64_t thread = py->address ? first_thread(py) : 0;
	struct py_stack stack = { .whole = false };
	long budget = FRAMES_IN_ALL_MAX;
	struct map seen = { NULL }; /* a stale link may lead back into the list */

	while (thread && map__count(&seen) < THREADS_MAX && map__insert(&seen, thread)) {
		read_stack(&stack, py, thread, &budget);
		visit(&stack, context);
		thread = py__field(py, thread, py->layout->thread_next);
	}
	map__clear(&seen, NULL);
	array__free(&stack.frames);
}

uint64_t py_stacks__gil_holder(const struct py_runtime *py)
{
	const uint64_t home =
		py->layout->probe.minor <= 11 ? py->address : py_heap__interpreter(py);
	const uint64_t holder = py__field(py, home, py->layout->gil_holder);
	uint64_t thread = first_thread(py);

	for (int count = 0; holder && thread && thread != holder && count < THREADS_MAX; count++)
		thread = py__field(py, thread, py->layout->thread_next);
	return holder && thread == holder ? home + py->layout->gil_holder : 0;
}

int py_code__cell_of(const struct py_runtime *py, uint64_t code, int argument)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	uint64_t arguments, cells;

	if (layout->code_local_kinds) {
		const uint64_t kinds = py__field(py, code, layout->code_local_kinds);
		const bool is_cell =
			py__field(py, kinds, layout->bytes_data + argument) & PY_LOCAL_CELL;

		return is_cell ? argument : -1;
	}
	arguments = py__field(py, code, layout->code_cell_arguments);
	cells = py__field(py, py__field(py, code, layout->code_cells), layout->object_size);
	for (int i = 0; arguments && i < (int)MIN(cells, PY_CELLS_MAX); i++) {
		if (py__field(py, arguments, i * (int)sizeof(uint64_t)) == (uint64_t)argument)
			return (uint16_t)py__int(py, code, layout->code_nlocals) + i;
	}
	return -1;
}

uint64_t py_frame__self(const struct py_runtime *py, const struct py_frame *frame)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const bool in_tuple = !py_code__has_self(py, frame->code);
	const uint16_t argument =
		in_tuple ? py__int(py, frame->code, layout->code_kwonlyargcount) : 0;
	const int cell = py_code__cell_of(py, frame->code, argument);
	uint64_t self = py__reference(py, frame->address,
				      layout->frame_locals +
					      (cell < 0 ? argument : cell) * (int)sizeof(self));

	if (in_tuple && !(py_code__flags(py, frame->code) & PY_CO_VARARGS))
		return 0;
	if (cell >= 0)
		self = py__field(py, self, layout->cell_value);
	if (in_tuple && !py_tuple__read(py, self, 0, &self, 1))
		return 0;
	return self;
}
