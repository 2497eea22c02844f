/*
 * A tensor's shape is in its c10::TensorImpl. A symbolic size is a pointer from there to C++'s
 * wrapper of a Python SymNode, which holds a SymPy expression.
 */
#include "runtimes/torch/shapes.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cpython/values.h"

#define WORD ((int)sizeof(uint64_t))
#define DIMENSIONS_MAX 64
#define INLINE_DIMENSIONS 5
#define NESTING_MAX 16
#define EXTRA_META (4 * WORD) /* in a TensorImpl */
#define OWN_OBJECT_WORDS_MAX 12
#define SYMBOLIC_TAG 5ULL /* the top 3 bits of a c10::SymInt that is a pointer */
#define SYMBOLIC_SHIFT 61

/* By c10::ScalarType, whose numbers never change. */
static const char *const dtypes[] = {
	"u8",	      "i8",	    "i16",	  "i32",  "i64", "f16",		"f32",
	"f64",	      "c32",	    "c64",	  "c128", "b8",	 [15] = "bf16", [23] = "f8e5m2",
	"f8e4m3fn",   "f8e5m2fnuz", "f8e4m3fnuz", "u16",  "u32", "u64",		[44] = "f8e8m0fnu",
	"f4e2m1fnx2",
};

/* The members of a TensorImpl that follow its pointer to its Python object. */
struct layout {
	uint64_t dimensions;
	uint64_t sizes[2 * INLINE_DIMENSIONS]; /* and strides; with more, a pointer to them */
	uint64_t storage_offset, elements;
	uint16_t dtype;
};

/* An llvm::SmallVector. */
struct small_vector {
	uint64_t items;
	uint32_t count, capacity;
};

struct writer {
	const struct py_runtime *py;
	char *out;
	size_t size;
};

#define APPEND(writer, ...) text__append((writer)->out, (writer)->size, __VA_ARGS__)

static bool is_full(const struct writer *writer)
{
	return strlen(writer->out) + sizeof("...") >= writer->size;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than NESTING_MAX */
static bool write_expression(const struct writer *writer, uint64_t expression, int nesting)
{
	static const char *const operators[][2] = {
		{ "Add", " + " },	   { "Mul", "*" },
		{ "Pow", "**" },	   { "FloorDiv", "//" },
		{ "GreaterThan", " >= " }, { "StrictGreaterThan", " > " },
		{ "LessThan", " <= " },	   { "StrictLessThan", " < " },
	};
	const struct py_runtime *py = writer->py;
	const uint64_t type = py__type_of(py, expression);
	const char *sign = NULL;
	struct py_objects arguments;
	char name[64];
	__int128 number;
	bool whole, is_enclosed;

	if (nesting == NESTING_MAX || is_full(writer))
		return false;
	if (py_int__read_signed(py, expression, &number) ||
	    (py_type__inherits(py, type, "Integer") &&
	     py_int__read_signed(py, py_object__value(py, expression, "p"), &number))) {
		APPEND(writer, "%" PRId64, (int64_t)number);
		return true;
	}
	if (py_type__inherits(py, type, "Symbol")) {
		whole = py_str__read(py, py_object__value(py, expression, "name"), name,
				     sizeof(name));
		APPEND(writer, "%s", whole ? name : "");
		return whole;
	}
	if (!py_type__name(py, type, name, sizeof(name)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (!strcmp(name, operators[i][0]))
			sign = operators[i][1];
	}
	arguments = py_sequence__items(py, py_object__value(py, expression, "_args"));
	whole = arguments.count;
	is_enclosed = !sign || nesting;
	APPEND(writer, "%s%s", sign ? "" : name, is_enclosed ? "(" : "");
	for (size_t i = 0; whole && i < arguments.count; i++) {
		APPEND(writer, "%s", i ? sign ?: ", " : "");
		whole = write_expression(writer, arguments.items[i], nesting + 1);
	}
	APPEND(writer, "%s", is_enclosed ? ")" : "");
	array__free(&arguments);
	return whole;
}

static bool write_node(const struct writer *writer, uint64_t node)
{
	return write_expression(writer, py_object__get(writer->py, node, "_expr"), 0);
}

static bool write_size(const struct writer *writer, uint64_t size)
{
	const struct py_runtime *py = writer->py;
	uint64_t safe_object;

	if (size >> SYMBOLIC_SHIFT != SYMBOLIC_TAG) {
		APPEND(writer, "%" PRId64, (int64_t)size);
		return true;
	}
	/* After its vtable and its count of references, a PythonSymNodeImpl has a SafePyObject. */
	safe_object = py__field(py, size & ~(SYMBOLIC_TAG << SYMBOLIC_SHIFT), 2 * WORD);
	return write_node(writer, py__field(py, safe_object, 0));
}

/*
 * The members before the sizes vary with the release, but the last of them points back at the
 * Python object, perhaps with a flag in bit 0. Older releases also have a flag before `impl`.
 */
static uint64_t read_layout(const struct py_runtime *py, uint64_t tensor, struct layout *layout)
{
	for (int i = 0; i < 2; i++) {
		const uint64_t impl =
			py__field(py, tensor, py->layout->probe.object_size + i * WORD);

		for (int j = 0; j < OWN_OBJECT_WORDS_MAX; j++) {
			if ((py__field(py, impl, j * WORD) & ~1ULL) == tensor &&
			    process__read(py->process, impl + (j + 1) * WORD, layout,
					  sizeof(*layout)))
				return impl;
		}
	}
	return 0;
}

static bool write_tensor(const struct writer *writer, uint64_t tensor)
{
	const struct py_runtime *py = writer->py;
	struct layout layout;
	const uint64_t impl = read_layout(py, tensor, &layout);
	/* The first member of an ExtraMeta is a SymbolicShapeMeta, and the first of that is this.
	 */
	const uint64_t symbolic = py__field(py, py__field(py, impl, EXTRA_META), 0);
	struct small_vector sizes = { 0 };
	bool whole = true;

	if (!impl || layout.dtype >= ARRAY_SIZE(dtypes) || !dtypes[layout.dtype] ||
	    (symbolic && !process__read(py->process, symbolic, &sizes, sizeof(sizes))))
		return false;
	if (symbolic)
		layout.dimensions = sizes.count;
	else if (layout.dimensions > INLINE_DIMENSIONS)
		sizes.items = layout.sizes[0];
	if (layout.dimensions > (sizes.items ? DIMENSIONS_MAX : INLINE_DIMENSIONS))
		return false;
	APPEND(writer, "%s[", dtypes[layout.dtype]);
	for (int i = 0; whole && i < (int)layout.dimensions; i++) {
		APPEND(writer, "%s", i ? ", " : "");
		whole = write_size(writer, sizes.items ? py__field(py, sizes.items, i * WORD)
						       : layout.sizes[i]);
	}
	APPEND(writer, "]");
	return whole;
}

bool torch_shape__describe(const struct py_runtime *py, uint64_t value, char *out, size_t size)
{
	const struct writer writer = { py, out, size };
	bool whole;

	out[0] = '\0';
	if (py_type__inherits(py, py__type_of(py, value), "Tensor"))
		return write_tensor(&writer, value) && !is_full(&writer);
	if (!py__has_type(py, value, "SymInt") && !py__has_type(py, value, "SymFloat") &&
	    !py__has_type(py, value, "SymBool"))
		return false;
	APPEND(&writer, "Sym(");
	whole = write_node(&writer, py_object__get(py, value, "node"));
	APPEND(&writer, ")");
	return whole && !is_full(&writer);
}
