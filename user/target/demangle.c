/*
 * Demangles the names of C++ and Rust, in bounded time. A mangled name may refer back to its own
 * parts, and so double with every ten characters. libiberty would follow such a name for years, so
 * its size is measured first, and the output is cut short once the buffer is full.
 */
#include "target/symbols.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define PARTS_MAX (1 << 16)
#define DEPTH_MAX 1024

typedef int demangler_fn(const char *name, int style, demangle_callbackref append, void *context);

struct output {
	char *text;
	size_t size;
	size_t used;
	bool is_rust;
	jmp_buf full;
};

static bool is_leaf(const struct demangle_component *part)
{
	switch (part->type) {
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	default:
		return false;
	}
}

/* Whether the name would have too many parts, were each reference replaced by its target. */
static bool is_endless(const char *name, int style)
{
	const struct demangle_component *pending[DEPTH_MAX + 1];
	const size_t room = 2 * strlen(name) * sizeof(**pending); /* libiberty's, for the parts */
	size_t count = 1, budget = PARTS_MAX;
	void *parts = NULL;

	pending[0] = cplus_demangle_v3_components(name, style, &parts);
	if (!pending[0])
		return false;
	for (; count && count < DEPTH_MAX && budget; budget--) {
		const struct demangle_component *part = pending[--count];
		const uintptr_t offset = (uintptr_t)part - (uintptr_t)parts;

		/* A later libiberty may have unknown leaves, whose members are not parts. */
		if (offset >= room || offset % sizeof(*part) || is_leaf(part))
			continue;
		pending[count++] = part->u.s_binary.right;
		pending[count++] = part->u.s_binary.left;
	}
	free(parts);
	return count;
}

static bool is_ascii(const char *piece, size_t length)
{
	while (length && isascii(piece[length - 1]))
		length--;
	return !length;
}

static void append(const char *piece, size_t length, void *context)
{
	struct output *out = context;
	/* With a callback, libiberty has nothing on the heap but a Rust name that is not ASCII. */
	const bool may_leave = !out->is_rust || is_ascii(piece, length);

	length = MIN(length, out->size - 1 - out->used);
	memcpy(out->text + out->used, piece, length);
	out->used += length;
	out->text[out->used] = '\0';
	if (out->used == out->size - 1 && may_leave)
		longjmp(out->full, 1);
}

static bool print(demangler_fn *demangle, const char *name, int style, struct output *out)
{
	out->is_rust = demangle == rust_demangle_callback;
	if (setjmp(out->full))
		return true;
	return demangle(name, style, append, out);
}

/* libiberty searches the whole of a parameter pack before it prints any of it. */
static bool may_expand_a_pack(const char *name)
{
	return strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ");
}

bool symbols__demangle(const char *name, bool parameters, char *out, size_t size)
{
	const int style = DMGL_ANSI | (parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0);
	char *tag, *end;

	/* Rust's older names are valid in C++ too, where their escapes and hash would stay. */
	if (print(rust_demangle_callback, name, 0, &(struct output){ .text = out, .size = size }))
		return true;
	if (strncmp(name, "_Z", 2) != 0 || (may_expand_a_pack(name) && is_endless(name, style)) ||
	    !print(cplus_demangle_v3_callback, name, style,
		   &(struct output){ .text = out, .size = size }))
		return false;
	/* Nobody writes f[abi:cxx11], and a glob would read it as a set of characters. */
	while ((tag = strstr(out, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end + 1) + 1);
	return true;
}
