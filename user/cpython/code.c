#include "cpython/code.h"

#include <stdlib.h>
#include <string.h>

#define RESUME_AFTER_YIELD 1
#define IMMORTAL_REFERENCES (1U << 29)

void py_code__qualify(const struct py_runtime *py, uint64_t code, struct py_function_name *name)
{
	const char *known = py->qualnames ? map__get_id(py->qualnames, code) : NULL;
	const char *dot = known ? strrchr(known, '.') : NULL;

	if (dot && !strcmp(dot + 1, name->qualname)) /* else another code object has the address */
		snprintf(name->qualname, sizeof(name->qualname), "%s", known);
}

bool py_code__qualname(const struct py_runtime *py, uint64_t code, struct py_function_name *name)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const int field = layout->code_qualname ? layout->code_qualname : layout->code_name;

	if (py__type_of(py, code) != py->code_type ||
	    !py_str__read_beginning(py, py__field(py, code, field), name->qualname,
				    sizeof(name->qualname)))
		return false;
	py_code__qualify(py, code, name);
	return true;
}

bool py_code__module(const struct py_runtime *py, uint64_t globals, struct py_function_name *name)
{
	if (!py_str__read_beginning(py, py_dict__get(py, globals, "__name__"), name->module,
				    sizeof(name->module)))
		name->module[0] = '\0';
	return py__is(py, globals, PY_TYPE_DICT);
}

uint32_t py_code__flags(const struct py_runtime *py, uint64_t code)
{
	return py__field(py, code, py->layout->probe.code_flags);
}

uint64_t py_code__frame_size(const struct py_runtime *py, uint64_t code)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	uint64_t words;

	if (!py_layout__has_data_stack(py->layout))
		return 0;
	words = (uint64_t)py__int(py, code, layout->code_nlocalsplus) +
		py__int(py, code, layout->code_stacksize);
	return layout->frame_locals + words * sizeof(uint64_t);
}

bool py_code__has_self(const struct py_runtime *py, uint64_t code)
{
	return py__int(py, code, py->layout->probe.code_argcount);
}

bool py_code__counts_calls(const struct py_runtime *py, uint64_t code)
{
	return !py_layout__is_free_threaded(py->layout) &&
	       !(py_code__flags(py, code) & PY_CO_RESUMABLE) &&
	       py__int(py, code, 0) < IMMORTAL_REFERENCES;
}

bool py_code__has_awaited(const struct py_runtime *py, uint64_t code, int32_t position)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	uint8_t unit[2];

	return !py_layout__has_data_stack(py->layout) ||
	       !process__read(py->process, code + layout->code_bytecode + position * sizeof(unit),
			      unit, sizeof(unit)) ||
	       layout->opcode_roles[unit[0]] != PY_OP_RESUME || (unit[1] & 3) != RESUME_AFTER_YIELD;
}

bool py_code__handlers(const struct py_runtime *py, uint64_t code, struct py_bytes *handlers)
{
	return py_bytes__read(py, py__field(py, code, py->layout->probe.code_handlers), handlers);
}

/* Six bits a byte, the highest first; bit 6 says that more follow. */
static uint32_t read_number(const struct py_bytes *handlers, size_t *at)
{
	uint32_t number = 0;

	while (*at < handlers->size) {
		const uint8_t byte = handlers->bytes[(*at)++];

		number = number << 6 | (byte & 0x3f);
		if (!(byte & 0x40))
			break;
	}
	return number;
}

bool py_handlers__next(const struct py_bytes *handlers, size_t *at, struct py_handler *handler)
{
	uint32_t depth;

	if (*at >= handlers->size)
		return false;
	handler->start = read_number(handlers, at);
	handler->length = read_number(handlers, at);
	handler->target = read_number(handlers, at);
	depth = read_number(handlers, at); /* bit 0 adds the position of the exception */
	handler->depth = (depth >> 1) + (depth & 1);
	return true;
}

bool py_handlers__cover(const struct py_bytes *handlers, uint32_t position)
{
	struct py_handler handler;

	for (size_t at = 0; py_handlers__next(handlers, &at, &handler);) {
		if (position >= handler.start && position - handler.start < handler.length)
			return true;
	}
	return false;
}
