/* The names in a function's bytecode, which tell what it can call. From 3.11 on. */
#pragma once

#include "cpython/object.h"

#define PY_TO_THE_END INT32_MAX

/*
 * Adds to the set `names` each global and attribute that the code may have loaded by the time it is
 * at instruction `last`. Those that it only takes an attribute of are left out: of self.vae.decode,
 * there is just `decode`. Where the bytecode cannot be followed, it adds all names. False if it
 * could read none.
 */
bool py_bytecode__names(const struct py_runtime *py, uint64_t code, int32_t last,
			struct map *names);
