#include "report/npy.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define MAGIC "\x93NUMPY\x01"
#define HEADER_ALIGNMENT 64

static void write_header(const struct npy_array *array, FILE *out)
{
	const size_t before = sizeof(MAGIC) + sizeof(uint16_t);
	char text[128 + 16 * NPY_DIMENSIONS_MAX] = "";
	uint16_t length;

	text__append(text, sizeof(text), "{'descr': '%s', 'fortran_order': False, 'shape': (",
		     array->descr ?: "<f4");
	for (size_t i = 0; i < array->dimensions; i++)
		text__append(text, sizeof(text), "%d, ", array->sizes[i]);
	text__append(text, sizeof(text), ")}");
	length = roundup(before + strlen(text) + 1, HEADER_ALIGNMENT) - before;
	fwrite(MAGIC, sizeof(MAGIC), 1, out);
	fwrite(&length, sizeof(length), 1, out);
	fprintf(out, "%-*s\n", length - 1, text);
}

/* Moves to the next item. False after the last. */
static bool advance(const struct npy_array *array, int32_t *index, size_t *offset)
{
	for (size_t i = array->dimensions; i--;) {
		*offset += array->strides[i];
		if (++index[i] < array->sizes[i])
			return true;
		*offset -= (size_t)index[i] * array->strides[i];
		index[i] = 0;
	}
	return false;
}

void npy__write(const struct npy_array *array, FILE *out)
{
	int32_t index[NPY_DIMENSIONS_MAX] = { 0 };
	size_t offset = 0;

	write_header(array, out);
	for (size_t i = 0; i < array->dimensions; i++) {
		if (!array->sizes[i])
			return;
	}
	do {
		if (!array->descr) /* a bfloat16 is the high half */
			fwrite_unlocked(&(uint16_t){ 0 }, sizeof(uint16_t), 1, out);
		fwrite_unlocked((const char *)array->data + offset * array->item_bytes,
				array->item_bytes, 1, out);
	} while (advance(array, index, &offset));
}
