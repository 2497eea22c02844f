/*
 * Python objects in another process, by address.
 *
 * The process runs while we read, and may be hostile: any pointer may be stale or false. Every
 * function here does a bounded amount of work, and answers 0 or false for what it cannot read.
 */
#pragma once

#include "base/map.h"
#include "base/clock.h"
#include "cpython/layout.h"
#include "target/process.h"

#define PY_NAME_MAX 1024
#define PY_MRO_MAX 64

/* A running interpreter. */
struct py_runtime {
	struct process *process;
	const struct py_layout *layout;
	uint64_t address; /* of _PyRuntime; 0 until the interpreter is mapped */
	uint64_t code_type;
	uint64_t function_type;
	struct map *qualnames; /* by code object, on 3.10, where they have none; may be NULL */
};

struct py_bytes {
	uint8_t *bytes;
	size_t size;
};

/* Returns false to end the walk. */
typedef bool py_entry_fn(const char *key, uint64_t value, void *context);
typedef bool py_pair_fn(uint64_t key, uint64_t value, void *context);

/* The pointer at `object` + `offset`, or 0. */
uint64_t py__field(const struct py_runtime *py, uint64_t object, int offset);
/* The same, for a field of a frame, or the 32-bit number there. */
uint64_t py__reference(const struct py_runtime *py, uint64_t frame, int offset);
uint32_t py__int(const struct py_runtime *py, uint64_t object, int offset);
uint64_t py__type_of(const struct py_runtime *py, uint64_t object);
/* Whether the object has this type and has not been freed. Another may have taken its place. */
bool py__is_alive(const struct py_runtime *py, uint64_t object, uint64_t type);
/* Whether the object's type has one of the PY_TYPE_ flags. */
bool py__is(const struct py_runtime *py, uint64_t object, uint64_t type_flag);
/* Whether the object's own type, and not a base, has this short name. */
bool py__has_type(const struct py_runtime *py, uint64_t object, const char *type_name);

/* Copies a str as UTF-8, which may be invalid. Fails if the text does not fit. */
bool py_str__read(const struct py_runtime *py, uint64_t str, char *out, size_t size);
/* The same, but it takes as much as fits. */
bool py_str__read_beginning(const struct py_runtime *py, uint64_t str, char *out, size_t size);
/* The caller frees the copy. */
bool py_bytes__read(const struct py_runtime *py, uint64_t object, struct py_bytes *copy);
/* Copies up to `max` items from `first` on, and returns how many. */
size_t py_tuple__read(const struct py_runtime *py, uint64_t tuple, size_t first, uint64_t *items,
		      size_t max);

/* Visits the entries whose keys are strings. False if it could not read them all. */
bool py_dict__for_each(const struct py_runtime *py, uint64_t dict, py_entry_fn *visit,
		       void *context);
/* The same, with keys of any type. */
bool py_dict__for_each_pair(const struct py_runtime *py, uint64_t dict, py_pair_fn *visit,
			    void *context);
uint64_t py_dict__get(const struct py_runtime *py, uint64_t dict, const char *key);

/* The same, for the attributes that an object holds itself. */
bool py_object__for_each(const struct py_runtime *py, uint64_t object, py_entry_fn *visit,
			 void *context);
uint64_t py_object__get(const struct py_runtime *py, uint64_t object, const char *name);
/* An attribute of the object's own, or of one of its classes. */
uint64_t py_object__lookup(const struct py_runtime *py, uint64_t object, const char *name);

bool py_type__name(const struct py_runtime *py, uint64_t type, char *out, size_t size);
/* Whether the type or one of its bases has this short name. */
bool py_type__inherits(const struct py_runtime *py, uint64_t type, const char *base);
/* Copies the type's method resolution order, itself first, and returns how many. */
size_t py_type__mro(const struct py_runtime *py, uint64_t type, uint64_t *types, size_t max);
