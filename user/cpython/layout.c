#include "cpython/layout.h"

#include <stdint.h>

#include "base/array.h"

/* Each table includes the one before it, and overrides what has changed. */
#pragma GCC diagnostic ignored "-Woverride-init"
static const struct py_layout layouts[] = {
	{
#include "cpython/layouts/3.10.inc"
	},
	{
#include "cpython/layouts/3.11.inc"
	},
	{
#include "cpython/layouts/3.12.inc"
	},
	{
#include "cpython/layouts/3.13.inc"
	},
	{
#include "cpython/layouts/3.14.inc"
	},
	{
#include "cpython/layouts/3.15.inc"
	},
};

static const struct py_layout free_threaded_layouts[] = {
	{
#include "cpython/layouts/3.14t.inc"
	},
};

const struct py_layout *py_layout__find_free_threaded(int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(free_threaded_layouts); i++) {
		if (free_threaded_layouts[i].probe.minor == minor)
			return &free_threaded_layouts[i];
	}
	return NULL;
}

const struct py_layout *py_layout__find(int major, int minor)
{
	for (size_t i = 0; major == 3 && i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].probe.minor == minor)
			return &layouts[i];
	}
	return NULL;
}

bool py_layout__fit(struct py_layout *layout, const __u64 *runtime, unsigned int size)
{
#define X(member, field) &layout->member,
	const size_t movable = sizeof((__u16 *[]){ PY_MOVABLE(X) }) / sizeof(__u16 *);
	__u16 *const members[] = { PY_MOVABLE(X) PY_FIXED(X) };
#undef X

	for (size_t i = 0; i < ARRAY_SIZE(members) && layout->stated_at[i]; i++) {
		uint64_t value;

		if (layout->stated_at[i] >= size)
			return false;
		value = runtime[layout->stated_at[i] / sizeof(*runtime)] +
			layout->stated_addends[i];
		if (i < movable ? value > UINT16_MAX : value != *members[i])
			return false;
		*members[i] = value;
	}
	if (layout->stopper_stated_at && layout->stopper_stated_at < size)
		layout->interpreter_stopper =
			runtime[layout->stopper_stated_at / sizeof(*runtime)] -
			layout->stopper_distance;
	return true;
}
