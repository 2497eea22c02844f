/* The part of fake_python.h that changes it: calls, returns and damage. */
#include "fake_python.h"

#include <string.h>

static void store(uint64_t address, uint64_t value)
{
	fake_process__write(address, &value, sizeof(value));
}

/* The first local of a call: `self`, or else the tuple or the cell that holds it. */
static uint64_t first_local(const struct fake_python *python, enum fake_function function)
{
	const uint64_t self = python->instances[fake_definitions[function].owner];

	if (function == FUNCTION_WRAPPER)
		return python->arguments;
	return function == FUNCTION_HELPER ? python->cell : self;
}

uint64_t fake_python__call(struct fake_python *python, size_t thread, enum fake_function function)
{
	const struct py_probe_layout *probe = &python->py.layout->probe;
	struct fake_thread *own = &python->threads[thread];
	const uint64_t frame = fake_python__frame(python, thread, own->depth);

	if (own->depth == FAKE_DEPTH_MAX)
		return 0;
	store(frame + probe->frame_code, python->codes[function]);
	store(frame + probe->frame_previous, own->depth ? frame - python->frame_size : 0);
	store(frame + probe->frame_globals, python->globals);
	store(frame + probe->frame_locals, first_local(python, function));
	if (probe->code_bytecode) {
		store(frame + probe->frame_function, python->functions[function]);
		store(frame + probe->frame_instruction,
		      python->codes[function] + probe->code_bytecode);
	}
	store(own->current, frame);
	own->running[own->depth++] = function;
	return frame;
}

uint64_t fake_python__return(struct fake_python *python, size_t thread)
{
	struct fake_thread *own = &python->threads[thread];
	uint64_t frame;

	if (!own->depth)
		return 0;
	frame = fake_python__frame(python, thread, --own->depth);
	store(own->current, own->depth ? frame - python->frame_size : 0);
	return frame;
}

uint64_t fake_python__value(const struct fake_python *python, struct input *input)
{
	const uint8_t choice = input__byte(input);

	switch (choice % 8) {
	case 0:
		return fake_python__frame(python, choice / 8 % FAKE_THREADS,
					  choice / 16 % FAKE_DEPTH_MAX);
	case 1:
		return python->codes[choice / 8 % FUNCTIONS];
	case 2:
		return python->functions[choice / 8 % FUNCTIONS];
	case 3:
		return (choice & 8 ? python->types : python->instances)[choice / 16 % CLASSES];
	case 4:
		return python->objects[input__choice(input, python->object_count)];
	default:
		return input__number(input);
	}
}

static uint64_t word_at(uint64_t address)
{
	uint64_t word;

	memcpy(&word, fake_process.memory + (address - FAKE_BASE), sizeof(word));
	return word;
}

/* Words that were written close together are often links of one list, and so make its cycles. */
static uint64_t false_value(const struct fake_python *python, struct input *input, size_t word)
{
	const uint8_t choice = input__byte(input);
	const size_t near = (word + python->word_count - choice / 4) % python->word_count;

	if (choice % 4 == 0)
		return word_at(python->words[near]);
	if (choice % 4 == 1)
		return word_at(python->words[word]) ^ 1ULL << choice / 4;
	return fake_python__value(python, input);
}

void fake_python__damage(const struct fake_python *python, struct input *input)
{
	const size_t word = input__choice(input, python->word_count);
	const uint64_t value = false_value(python, input, word);

	if (input__rarely(input, 3) && fake_process.tear_count < FAKE_TEARS_MAX)
		fake_process.tears[fake_process.tear_count++] =
			(struct tear){ python->words[word], value, 1 + input__choice(input, 8) };
	else
		store(python->words[word], value);
}
