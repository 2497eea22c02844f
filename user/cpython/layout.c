#include "cpython/layout.h"

#include "base/array.h"

static const struct py_layout layouts[] = {
#include "cpython/layouts/3.11.inc"
#include "cpython/layouts/3.12.inc"
};

const struct py_layout *py_layout__find(int major, int minor)
{
	for (size_t i = 0; major == 3 && i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].minor == minor)
			return &layouts[i];
	}
	return NULL;
}
