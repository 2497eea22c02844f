/* Numbers, long strings, sequences, slots and closures, read as cpython/object.h describes. */
#pragma once

#include "base/array.h"
#include "cpython/object.h"

#define PY_ITEMS_MAX (1 << 16)
#define PY_TEXT_BYTES_MAX (16 << 20)

struct py_objects {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

/* Fails for an int of more than 120 bits. */
bool py_int__read_signed(const struct py_runtime *py, uint64_t object, __int128 *value);
/* Fails for an int that is negative, or 2 ** 60 or more. */
bool py_int__read(const struct py_runtime *py, uint64_t object, uint64_t *value);
/* A str as UTF-8, which may be invalid, up to its first NUL; or NULL. The caller frees it. */
char *py_str__copy(const struct py_runtime *py, uint64_t str);
/* The items of a tuple, a list or a deque; none if it is unreadable. The caller frees them. */
struct py_objects py_sequence__items(const struct py_runtime *py, uint64_t sequence);
/* py_object__lookup(), which also sees into __slots__. 0 for None. */
uint64_t py_object__value(const struct py_runtime *py, uint64_t object, const char *name);
/* A global of a module that has been imported, or 0. */
uint64_t py_module__get(const struct py_runtime *py, const char *module, const char *name);

/* What a function's cells hold. */
struct py_objects py_function__closure(const struct py_runtime *py, uint64_t function);
/* The names of a function's cells. */
struct py_objects py_code__free_names(const struct py_runtime *py, uint64_t code);
