/* Dumped tensors, whose headers are the target's word, and the .npy files made of them. */
#include "unit.h"

#include <string.h>

#include "runtimes/executorch/tensors.h"
#include "report/npy.h"

enum {
	FLOAT32 = 6,
	PAGES = 8
};

static union page {
	struct dumped_tensor header;
	char bytes[DUMP_PAGE_BYTES];
} pages[PAGES];

static const struct dumped_tensor two_by_three = {
	.type = FLOAT32,
	.dimensions = 2,
	.elements = 6,
	.copied = 24,
	.sizes = { 2, 3 },
	.strides = { 3, 1 },
};

static struct tensors read_pages(uint32_t count)
{
	struct tensors tensors;

	assert_true(tensors__read(&tensors, &(struct dump){ .pages = count }, pages->bytes));
	return tensors;
}

static void a_header_that_leads_outside_its_data_is_left_out(void **state)
{
	struct dumped_tensor wrong[7];

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		wrong[i] = two_by_three;
	wrong[0].strides[0] = 4;
	wrong[1].strides[1] = -1;
	wrong[2].sizes[1] = 4;
	wrong[3].sizes[0] = wrong[3].sizes[1] = INT32_MIN;
	wrong[4].dimensions = TENSOR_DIMENSIONS_MAX + 1;
	wrong[5].type = DUMP_TYPES + FLOAT32;
	wrong[6].type = 8; /* complex32 */
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		struct tensors tensors;

		pages[0].header = wrong[i];
		pages[2].header = two_by_three;
		tensors = read_pages(4);
		assert_true(tensors.left_out == 1 && tensors.list.count == 1);
		assert_ptr_equal(tensors.list.items->data, &pages[3]);
		array__free(&tensors.list);
	}
}

/* Operator 1 makes a tensor, and a delegate seems to make one in the same memory and one more. */
static void a_view_is_not_a_delegates_output(void **state)
{
	struct tensors tensors;

	for (size_t i = 0; i < 3; i++) {
		pages[2 * i].header = two_by_three;
		pages[2 * i].header.run = pages[2 * i].header.maker.position = 1 + !!i;
		pages[2 * i].header.maker.is_delegate = i;
		pages[2 * i].header.address = i < 2 ? 64 : 128;
	}
	tensors = read_pages(6);
	assert_int_equal(tensors.list.count, 2);
	assert_true(tensors.list.items[1].header->address == 128 && tensors.list.items[1].is_alone);
	array__free(&tensors.list);
}

static void items_are_written_by_rows(void **state)
{
	static const int32_t sizes[] = { 2, 3 }, by_columns[] = { 1, 2 };
	size_t size;
	char *file;
	FILE *out = open_memstream(&file, &size);

	npy__write(&(struct npy_array){ "|u1", 1, "adbecf", 2, sizes, by_columns }, out);
	fclose(out);
	assert_int_equal(size, 128 + 6);
	assert_string_equal(file + 127, "\nabcdef");
	assert_non_null(strstr(file + 10, "'shape': (2, 3, )"));
	free(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_header_that_leads_outside_its_data_is_left_out),
		cmocka_unit_test(a_view_is_not_a_delegates_output),
		cmocka_unit_test(items_are_written_by_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
