#include "pipeline/arguments.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "cpython/code.h"
#include "cpython/stacks.h"
#include "runtimes/torch/tensor.h"

#define PARAMETERS_MAX 64
#define KINDS_MAX 4096
#define HUB_FOLDER "/models--"

enum size_kind {
	SIZE_NONE = 1,
	SIZE_INTEGER,
	SIZE_LENGTH,
	SIZE_TENSOR,
	SIZE_ARRAY,
};

struct name_prefix name_prefix__of(const char *name)
{
	struct name_prefix prefix = { 0 };
	size_t length;

	if (!name)
		return (struct name_prefix){ .start = UINT64_MAX };
	length = MIN(strcspn(name, "."), sizeof(prefix.start));
	memcpy(&prefix.start, name, length);
	memset(&prefix.mask, 0xff, MIN(length + 1, sizeof(prefix.mask)));
	return prefix;
}

/* --- Telling BPF --- */

static struct frame_slot slot_of(const struct py_runtime *py, uint64_t code, int parameter)
{
	const int cell = py_code__cell_of(py, code, parameter);

	return (struct frame_slot){ cell < 0 ? parameter : cell, cell >= 0, .exists = true };
}

/* As BPF's hash_of() takes it, from the end. */
static struct attribute_name attribute_named(const char *name)
{
	const size_t length = name ? strlen(name) : 0;
	uint64_t hash = length;

	for (size_t words = howmany(length, sizeof(hash)); words--;) {
		const size_t offset = words * sizeof(hash);
		uint64_t word = 0;

		memcpy(&word, name + offset, MIN(length - offset, sizeof(word)));
		hash = hash_word(hash, word);
	}
	return (struct attribute_name){ hash, length };
}

static struct argument_place locate(const struct py_runtime *py, uint64_t code,
				    const struct argument *spec, const struct argument *id)
{
	const struct py_probe_layout *layout = &py->layout->probe;
	const uint32_t flags = py_code__flags(py, code);
	const uint32_t named = py__int(py, code, layout->code_argcount) +
			       py__int(py, code, layout->code_kwonlyargcount);
	struct argument_place place = { .code = code };
	uint64_t names[PARAMETERS_MAX];
	const size_t count = py_tuple__read(py, py__field(py, code, py->layout->code_parameters), 0,
					    names, MIN(named, PARAMETERS_MAX));
	char name[PY_NAME_MAX];

	for (size_t i = 0; i < count && !place.parameter.exists; i++) {
		if (py_str__read(py, names[i], name, sizeof(name)) &&
		    globs__match(spec->names, name))
			place.parameter = slot_of(py, code, (int)i);
	}
	if (flags & PY_CO_VARKEYWORDS)
		place.keywords = slot_of(py, code, (int)named + !!(flags & PY_CO_VARARGS));
	for (size_t i = 0; i < AWAITED_NAMES; i++)
		place.names[i] = name_prefix__of(i < ARGUMENT_NAMES ? spec->names[i] : NULL);
	for (size_t i = 0; !spec->is_name && i < ATTRIBUTE_DEPTH; i++) {
		place.attributes[i] = attribute_named(spec->attributes[i]);
		place.attributes[ATTRIBUTE_DEPTH + i] =
			attribute_named(id ? id->attributes[i] : NULL);
	}
	return place;
}

/* BPF goes by the code's address, so that is written last. */
static void publish(struct arguments *arguments, size_t index)
{
	struct argument_place place = arguments->wanted[index];

	if (!arguments->shared)
		return;
	place.code = 0;
	arguments->shared->arguments[index] = place;
	__atomic_store_n(&arguments->shared->arguments[index].code, arguments->wanted[index].code,
			 __ATOMIC_RELEASE);
}

void arguments__attach(struct arguments *arguments, struct py_shared *shared)
{
	arguments->shared = shared;
	for (size_t i = 0; i < ARGUMENT_PLACES; i++)
		publish(arguments, i);
}

static struct argument_place *find(struct arguments *arguments, uint64_t code)
{
	for (size_t i = 0; i < ARGUMENT_PLACES; i++) {
		if (arguments->wanted[i].code == code)
			return &arguments->wanted[i];
	}
	return NULL;
}

void arguments__want_items(struct arguments *arguments, uint64_t code, const struct argument *spec,
			   const struct argument *id)
{
	struct argument_place *wanted;

	if (!spec || !code || find(arguments, code) || !(wanted = find(arguments, 0)))
		return;
	*wanted = locate(arguments->py, code, spec, id);
	publish(arguments, wanted - arguments->wanted);
}

/* Types share slots, so one that is wanted has the last word. */
void arguments__answer(struct arguments *arguments, uint64_t type, bool is_wanted)
{
	__u8 *answer = &arguments->shared->type_arguments[TYPE_SLOT(type)];

	if (*answer != ARGUMENT_WANTED)
		*answer = is_wanted ? ARGUMENT_WANTED : ARGUMENT_UNWANTED;
}

/* --- Reading what it sends --- */

static enum size_kind find_kind(const struct py_runtime *py, uint64_t type)
{
	const uint64_t flags = py__field(py, type, py->layout->probe.type_flags);

	if (flags & PY_TYPE_INT)
		return SIZE_INTEGER;
	if (flags & (PY_TYPE_LIST | PY_TYPE_TUPLE | PY_TYPE_BYTES | PY_TYPE_STR | PY_TYPE_DICT))
		return SIZE_LENGTH;
	if (torch_tensor__is_class(py, type))
		return SIZE_TENSOR;
	return py_type__inherits(py, type, "numpy.ndarray") ? SIZE_ARRAY : SIZE_NONE;
}

static enum size_kind kind_of(struct arguments *arguments, uint64_t type)
{
	uintptr_t kind = (uintptr_t)map__get_id(&arguments->kinds, type);

	if (kind)
		return kind;
	kind = find_kind(arguments->py, type);
	if (map__count(&arguments->kinds) < KINDS_MAX)
		map__put_id(&arguments->kinds, type, (void *)kind);
	return kind;
}

/* Unknown if it is negative, or has more than one digit. */
static struct size size_of_integer(const struct py_layout *layout, const __u64 *body)
{
	const uint64_t digits = body[0] >> layout->int_tag_bits;

	if (digits > 1 || (layout->int_tag_bits && body[0] & 2))
		return (struct size){ 0 };
	return (struct size){ 1, { digits ? (uint32_t)body[1] : 0 } };
}

static struct size size_of(struct arguments *arguments, const struct argument_event *event)
{
	struct size size = { 0 };

	switch (kind_of(arguments, event->type)) {
	case SIZE_INTEGER:
		return size_of_integer(arguments->py->layout, event->body);
	case SIZE_LENGTH:
		return (struct size){ 1, { event->body[0] } };
	case SIZE_TENSOR:
		return torch_tensor__shape(event->shape);
	case SIZE_ARRAY:
		size.rank = (uint32_t)event->body[1] <= SIZE_RANK_MAX ? event->body[1] : 0;
		memcpy(size.extents, event->shape, sizeof(size.extents));
		return size;
	default:
		return size;
	}
}

struct call_argument arguments__read(struct arguments *arguments,
				     const struct argument_event *event)
{
	return (struct call_argument){ event->key, event->object, event->type,
				       size_of(arguments, event) };
}

/*
 * Many models are in a file of one name, so a folder is kept too: the model's in Hugging Face's
 * cache, as in models--OWNER--NAME/snapshots/HASH/onnx/model.onnx, and else the file's own.
 */
static void shorten_path(const char *path, char *out, size_t size)
{
	const char *file = strrchr(path, '/'), *cached = strstr(path, HUB_FOLDER);
	const char *folder = file ? memrchr(path, '/', file - path) : NULL;

	if (cached && strstr(cached, "/snapshots/")) {
		folder = cached + strlen(HUB_FOLDER);
		snprintf(out, size, "%.*s%s", (int)strcspn(folder, "/"), folder, file);
	} else {
		snprintf(out, size, "%s", folder ? folder + 1 : path);
	}
}

bool argument__name(const struct py_runtime *py, const struct argument *spec, uint64_t object,
		    uint64_t type, char *out, size_t size)
{
	char path[PATH_MAX];

	if (!spec->attributes[0])
		return py_type__name(py, type, out, size);
	object = py__is_alive(py, object, type) ? py_object__get(py, object, spec->attributes[0])
						: 0;
	if (!py__is(py, object, PY_TYPE_STR) || !py_str__read(py, object, path, sizeof(path)))
		return false;
	shorten_path(path, out, size);
	return true;
}

void arguments__clear(struct arguments *arguments)
{
	memset(arguments->wanted, 0, sizeof(arguments->wanted));
	arguments__attach(arguments, arguments->shared);
	map__clear(&arguments->kinds, NULL);
}
