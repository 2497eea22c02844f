#include "cpython/layout.h"

#include <stdint.h>

#include "base/array.h"

static const struct py_layout layouts[] = {
#include "cpython/layouts/3.10.inc"
#include "cpython/layouts/3.11.inc"
#include "cpython/layouts/3.12.inc"
#include "cpython/layouts/3.13.inc"
#include "cpython/layouts/3.14.inc"
#include "cpython/layouts/3.15.inc"
};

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
	__u16 *const movable[] = { PY_MOVABLE(X) };
#undef X

	for (size_t i = 0; i < PY_STATED_MAX && layout->stated[i].position; i++) {
		const struct py_stated *stated = &layout->stated[i];
		uint64_t shift;

		if (stated->position >= size)
			return false;
		shift = runtime[stated->position / sizeof(*runtime)] - stated->value;
		if (i >= ARRAY_SIZE(movable) ? shift != 0 : *movable[i] + shift > UINT16_MAX)
			return false;
		if (shift)
			*movable[i] += shift;
	}
	return true;
}
