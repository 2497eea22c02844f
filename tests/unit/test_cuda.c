/* What the arguments of CUDA's entry points come to. */
#include "unit.h"

#include "runtimes/cuda/cuda_calls.h"

static struct gpu_call read_call(const char *symbol, struct cuda_event event)
{
	bool per_thread;
	const struct cuda_entry *entry = cuda__find(symbol, &per_thread);
	struct gpu_call call = { 0 };

	assert_non_null(entry);
	cuda_calls__read_entry(&call, entry, per_thread, &event);
	return call;
}

static uint64_t stream(const char *symbol, uint32_t tid, uint64_t handle)
{
	return read_call(symbol, (struct cuda_event){ .call.head.tid = tid, .values = { handle } })
		.stream;
}

static void only_whole_names_match(void **state)
{
	assert_string_equal(cuda__find("cudaMemcpy_ptds", &(bool){ false })->name, "cudaMemcpy");
	assert_null(cuda__find("cudaMemcpy.cold", &(bool){ false }));
	assert_null(cuda__find("__cudaLaunchKernel_helper", &(bool){ false }));
}

static void stream_0_is_one_of_the_two_default_ones(void **state)
{
	assert_int_equal(stream("cuStreamQuery", 7, 0), stream("cuStreamQuery_ptsz", 8, 1));
	assert_int_equal(stream("cuStreamQuery", 7, 2), stream("cuStreamQuery_ptsz", 7, 0));
	assert_int_not_equal(stream("cuStreamQuery", 7, 2), stream("cuStreamQuery", 8, 2));
	assert_int_equal(stream("cuMemcpy_ptds", 7, 99), stream("cuStreamQuery", 7, 2));
}

static void copies_have_a_size_and_a_direction(void **state)
{
	static const struct {
		const char *symbol;
		uint64_t kind, from, to, bytes;
		enum gpu_direction direction;
	} cases[] = {
		{ "cudaMemcpy", 0xdead00000002, 0, 0, 2, GPU_TO_HOST },
		{ "cudaMemcpy", 4, 0, 0, 2, GPU_UNDIRECTED },
		{ "cudaMemcpy2DAsync", 1, 0, 0, 6, GPU_TO_DEVICE },
		{ "cudaMemcpy3D", 3, 0, 0, 30, GPU_ON_DEVICE },
		{ "cuMemcpyAsync", 1, 1, 2, 2, GPU_UNDIRECTED },
		{ "cuMemcpy2D_v2", 0, 1, 2, 6, GPU_TO_DEVICE },
		{ "cuMemcpy2D_v2", 0, 4, 1, 6, GPU_UNDIRECTED },
		{ "cuMemcpy3DAsync_v2", 0, 3, 0xdead00000001, 30, GPU_TO_HOST },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct gpu_call call = read_call(
			cases[i].symbol, (struct cuda_event){ .values = { [CUDA_SIZE] = 2,
									  3,
									  5,
									  cases[i].kind,
									  cases[i].from,
									  cases[i].to } });

		assert_int_equal(call.bytes, cases[i].bytes);
		assert_int_equal(call.direction, cases[i].direction);
	}
}

/* The upper half of a register that holds 32 bits may be anything. */
static void each_form_of_launch_has_its_grid_and_block(void **state)
{
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
	static const struct {
		const char *symbol;
		struct cuda_launch launch;
	} cases[] = {
		{ "cuLaunchKernel", { { 77, PAIR(2, 9), 3, 4, 5, 6 }, { 7, PAIR(64, 9), 88 } } },
		{ "__cudaLaunchKernel",
		  { { 77, PAIR(2, 3), PAIR(4, 9), PAIR(5, 6), 7 }, { 64, 88 } } },
		{ "cuLaunchKernelEx",
		  { { 1, 77 }, { PAIR(2, 3), PAIR(4, 5), PAIR(6, 7), PAIR(64, 9), 88 } } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct gpu_call call = read_call(
			cases[i].symbol, (struct cuda_event){ .launch = cases[i].launch });

		assert_int_equal(call.function, 77);
		assert_int_equal(call.blocks, 24);
		assert_int_equal(call.threads, 210);
		assert_int_equal(call.bytes, 64);
		assert_int_equal(call.stream, 88);
	}
}

static void the_count_of_delay_may_wrap(void **state)
{
	struct gpu_call call =
		read_call("cuCtxSynchronize", (struct cuda_event){ .call.delay_us = UINT32_MAX });

	cuda_calls__read_return(&call, &(struct native_event){ .delay_us = 4, .value = 600 });
	assert_int_equal(call.delay_ns, 5000);
	assert_int_equal(call.outcome, GPU_NOT_READY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_whole_names_match),
		cmocka_unit_test(stream_0_is_one_of_the_two_default_ones),
		cmocka_unit_test(copies_have_a_size_and_a_direction),
		cmocka_unit_test(each_form_of_launch_has_its_grid_and_block),
		cmocka_unit_test(the_count_of_delay_may_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
