#include "cpython/stacks.h"

#include <string.h>

#include "base/array.h"
#include "cpython/code.h"
#include "cpython/heap.h"

#define THREADS_MAX 16384
#define FRAMES_MAX 16384
#define FRAMES_IN_ALL_MAX (1 << 20)
#define ATTEMPTS 50

struct stack {
	ARRAY(struct py_frame) frames; /* innermost first */
	long budget;
};

static uint64_t word_in(const uint8_t *copy, int offset)
{
	uint64_t word;

	memcpy(&word, copy + offset, sizeof(word));
	return word;
}

/* A frame that has reached its RETURN or YIELD has already passed the probe that would close it. */
static bool is_leaving(const struct py_runtime *py, uint64_t instruction)
{
	const uint8_t *roles = py->layout->probe.opcode_roles;
	uint8_t opcode;

	return process__read(py->process, instruction, &opcode, 1) &&
	       (roles[opcode] == PY_OP_RETURN || roles[opcode] == PY_OP_YIELD);
}

/* False if the chain led to something that is not a frame, as it may while the thread runs. */
static bool read_stack(const struct py_runtime *py, uint64_t thread, struct stack *stack)
{
	const struct py_layout *layout = py->layout;
	uint64_t address =
		py__field(py, py__field(py, thread, layout->thread_cframe), layout->cframe_frame);
	uint8_t copy[128];

	stack->frames.count = 0;
	for (int depth = 0; address; depth++, address = word_in(copy, layout->frame_previous)) {
		struct py_frame *frame;

		if (depth == FRAMES_MAX || stack->budget-- <= 0 ||
		    !process__read(py->process, address, copy, layout->probe.frame_locals) ||
		    py__type_of(py, word_in(copy, layout->probe.frame_code)) != py->code_type)
			return false;
		if (copy[layout->frame_owner] == PY_FRAME_OF_C_STACK ||
		    (!depth && is_leaving(py, word_in(copy, layout->probe.frame_instruction))))
			continue;
		frame = array__add(&stack->frames);
		if (!frame)
			return false;
		*frame = (struct py_frame){
			.address = address,
			.code = word_in(copy, layout->probe.frame_code),
			.function = word_in(copy, layout->probe.frame_function),
			.globals = word_in(copy, layout->probe.frame_globals),
		};
	}
	return true;
}

/* A stale link can also end the chain early. Believe it when it ends in the same place twice. */
static bool read_steady_stack(const struct py_runtime *py, uint64_t thread, struct stack *stack)
{
	uint64_t previous_base = UINT64_MAX;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		uint64_t base;

		if (!read_stack(py, thread, stack))
			continue;
		base = stack->frames.count ? stack->frames.items[stack->frames.count - 1].address
					   : 0;
		if (base == previous_base)
			return true;
		previous_base = base;
	}
	return false;
}

void py_stacks__for_each(const struct py_runtime *py,
			 void (*visit)(const struct py_frame *frame, void *context), void *context)
{
	const uint64_t interpreter = py_heap__interpreter(py);
	uint64_t thread =
		interpreter ? py__field(py, interpreter, py->layout->interpreter_threads) : 0;
	struct stack stack = { .budget = FRAMES_IN_ALL_MAX };

	for (int count = 0; thread && count < THREADS_MAX; count++) {
		const uint32_t tid = py__field(py, thread, py->layout->thread_native_id);

		for (size_t i = read_steady_stack(py, thread, &stack) ? stack.frames.count : 0;
		     i--;) {
			stack.frames.items[i].tid = tid;
			visit(&stack.frames.items[i], context);
		}
		thread = py__field(py, thread, py->layout->thread_next);
	}
	array__free(&stack.frames);
}

uint64_t py_frame__self(const struct py_runtime *py, const struct py_frame *frame)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const bool in_tuple = !(uint32_t)py__field(py, frame->code, layout->code_argcount);
	const uint16_t slot =
		in_tuple ? py__field(py, frame->code, layout->code_kwonlyargcount) : 0;
	const uint64_t kinds = py__field(py, frame->code, layout->code_local_kinds);
	uint64_t self =
		py__field(py, frame->address, layout->frame_locals + slot * (int)sizeof(self));

	if (in_tuple && !(py_code__flags(py, frame->code) & PY_CO_VARARGS))
		return 0;
	if (py__field(py, kinds, layout->bytes_data + slot) & PY_LOCAL_CELL)
		self = py__field(py, self, layout->cell_value);
	if (in_tuple && !py_tuple__read(py, self, 0, &self, 1))
		return 0;
	return self;
}
