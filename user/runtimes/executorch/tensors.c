#include "runtimes/executorch/tensors.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/text.h"

/* By ScalarType. */
static const struct tensor_type types[DUMP_TYPES] = {
	{ "uint8", "|u1", 1 },	       { "int8", "|i1", 1 },	{ "int16", "<i2", 2 },
	{ "int32", "<i4", 4 },	       { "int64", "<i8", 8 },	{ "float16", "<f2", 2 },
	{ "float32", "<f4", 4 },       { "float64", "<f8", 8 }, [9] = { "complex64", "<c8", 8 },
	{ "complex128", "<c16", 16 },  { "bool", "|b1", 1 },	{ "qint8", "|i1", 1 },
	{ "quint8", "|u1", 1 },	       { "qint32", "<i4", 4 },	{ "bfloat16", NULL, 2 },
	[27] = { "uint16", "<u2", 2 }, { "uint32", "<u4", 4 },	{ "uint64", "<u8", 8 },
};

void instruction__add_position(const struct instruction_name *what, char *out, size_t size)
{
	if (what->chain)
		text__append(out, size, "%u-", what->chain);
	text__append(out, size, "%04u", what->position);
}

void instruction__add_name(const struct instruction_name *what, char *out, size_t size)
{
	text__append(out, size, "%.*s%s%.*s", (int)sizeof(what->name) - 1,
		     what->name[0] ? what->name : "?", what->overload[0] ? "." : "",
		     (int)sizeof(what->overload) - 1, what->overload);
}

void tensors__arm(struct dump *dump, uint64_t limit)
{
	dump->limit = limit;
	for (int type = 0; type < DUMP_TYPES; type++)
		dump->item_bytes[type] = types[type].bytes;
	__sync_bool_compare_and_swap(&dump->state, DUMP_OFF, DUMP_WAITING);
}

/* Whether a tensor's sizes make its count of elements, and its strides stay among those. */
static bool is_sound(const struct dumped_tensor *header)
{
	uint64_t elements = 1, last = 0;

	if (header->type >= DUMP_TYPES || !types[header->type].name ||
	    header->dimensions > TENSOR_DIMENSIONS_MAX)
		return false;
	for (size_t i = 0; i < header->dimensions; i++) {
		const int64_t size = header->sizes[i], stride = header->strides[i];

		if (size < 0 || stride < 0 || __builtin_mul_overflow(elements, size, &elements) ||
		    __builtin_add_overflow(last, MAX(size - 1, 0) * stride, &last))
			return false;
	}
	return elements == header->elements && elements <= INT64_MAX &&
	       (!elements || last < elements);
}

/*
 * A view takes no instruction, so one that is made for a delegate looks like an output of it. But
 * it has the memory of the tensor that was made just before. The only one of its operator is used,
 * so its memory cannot have been given to a real output yet.
 */
static bool is_view(const struct tensors *tensors, const struct dumped_tensor *header,
		    const struct dumped_tensor *next)
{
	const size_t count = tensors->list.count;
	const struct dumped_tensor *before = count ? tensors->list.items[count - 1].header : NULL;

	return !header->is_output && header->maker.is_delegate && next &&
	       next->run == header->run && before && before->run + 1 == header->run &&
	       before->address == header->address &&
	       (count == 1 || tensors->list.items[count - 2].header->run != before->run);
}

/* An instruction in a loop makes tensors each time round. */
static bool number(struct tensors *tensors)
{
	struct map firsts = { 0 };
	bool numbered = true;

	array__for_each(tensor, &tensors->list) {
		const struct dumped_tensor *header = tensor->header;
		const uint64_t place = (uint64_t)header->maker.chain << 32 | header->maker.position;
		struct tensor *before;

		tensor->ordinal = header->index;
		if (header->is_output)
			continue;
		before = map__take_id(&firsts, place);
		tensor->ordinal = before ? before->ordinal + 1 : 0;
		tensor->is_alone = !before;
		if (before)
			before->is_alone = false;
		numbered &= map__put_id(&firsts, place, tensor);
	}
	map__clear(&firsts, NULL);
	return numbered;
}

bool tensors__read(struct tensors *tensors, const struct dump *dump, const char *pages)
{
	const char *end = pages + (size_t)MIN(dump->pages, DUMP_PAGES) * DUMP_PAGE_BYTES;

	*tensors = (struct tensors){ .left_out = dump->left_out, dump->state == DUMP_DONE };
	while (pages < end) {
		const struct dumped_tensor *header = (const void *)pages;
		const char *data = pages + DUMP_PAGE_BYTES;
		const uint64_t bytes = MIN(header->copied, (uint64_t)(end - data));
		struct tensor *tensor;

		pages = data + roundup(bytes, DUMP_PAGE_BYTES);
		tensors->left_out += !is_sound(header);
		if (!is_sound(header) ||
		    is_view(tensors, header, pages < end ? (const void *)pages : NULL))
			continue;
		tensor = array__add(&tensors->list);
		if (!tensor)
			return false;
		*tensor =
			(struct tensor){ header, &types[header->type], data,
					 MIN(bytes / types[header->type].bytes, header->elements) };
	}
	return number(tensors);
}
