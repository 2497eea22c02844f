/* Python objects that lead back to themselves, or have absurd lengths. This process has them. */
#include "unit.h"

#include <unistd.h>

#include "cpython/functions.h"
#include "cpython/stacks.h"

#define THREADS 4

typedef uint64_t object[1024];

static object runtime, interpreter, threads[THREADS], frames[THREADS];
static object code_type, tuple_type, dict_type, code, name, constants, globals;
static struct process self;
static struct py_runtime py;

static void set(object where, int offset, const void *value)
{
	where[offset / sizeof(uint64_t)] = (uintptr_t)value;
}

/* Each thread is in one frame of a function that has no constants. */
static int set_up(void **state)
{
	const struct py_layout *layout = py_layout__find(3, 13);
	const struct py_probe_layout *probe = &layout->probe;
	struct execprof_error error;

	py = (struct py_runtime){ &self, layout, (uintptr_t)runtime, (uintptr_t)code_type };
	set(runtime, layout->runtime_interpreter, interpreter);
	set(interpreter, layout->interpreter_threads, threads[0]);
	for (int i = 0; i < THREADS; i++) {
		set(threads[i], layout->thread_next, i + 1 < THREADS ? threads[i + 1] : NULL);
		set(threads[i], probe->thread_frame, frames[i]);
		set(frames[i], probe->frame_previous, NULL);
		set(frames[i], probe->frame_code, code);
		set(frames[i], probe->frame_globals, globals);
	}
	set(tuple_type, layout->probe.type_flags, (void *)PY_TYPE_TUPLE);
	set(dict_type, layout->probe.type_flags, (void *)PY_TYPE_DICT);
	set(globals, probe->object_type, dict_type);
	set(name, probe->str_state, (void *)(PY_STR_COMPACT | PY_STR_ASCII));
	set(constants, probe->object_type, tuple_type);
	set(constants, probe->object_size, NULL);
	set(code, probe->object_type, code_type);
	set(code, probe->code_flags, (void *)PY_CO_OPTIMIZED);
	set(code, probe->code_qualname, name);
	set(code, layout->code_consts, constants);
	return process__open(&self, getpid(), &error);
}

static int tear_down(void **state)
{
	process__close(&self);
	return 0;
}

static void count_frames(const struct py_stack *stack, void *count)
{
	*(size_t *)count += stack->frames.count;
}

static size_t frames_found(void)
{
	size_t count = 0;

	py_stacks__for_each(&py, count_frames, &count);
	return count;
}

static void a_thread_is_visited_once(void **state)
{
	set(threads[THREADS - 1], py.layout->thread_next, threads[1]);
	assert_int_equal(frames_found(), THREADS);
}

static void a_cycle_of_frames_costs_other_threads_nothing(void **state)
{
	set(frames[0], py.layout->probe.frame_previous, frames[1]);
	set(frames[1], py.layout->probe.frame_previous, frames[0]);
	assert_int_equal(frames_found(), THREADS - 2);
}

static bool look_inside(const char *module, void *context)
{
	return true;
}

static void count_function(const struct py_function_name *function, uint64_t address, void *count)
{
	++*(size_t *)count;
}

static void code_that_holds_itself_is_searched_once(void **state)
{
	const struct py_probe_layout *probe = &py.layout->probe;
	size_t count = 0;

	set(constants, probe->object_size, (void *)2);
	set(constants, probe->tuple_items, code);
	set(constants, probe->tuple_items + 8, code);
	py_functions__search(&py,
			     &(struct py_function_search){ look_inside, count_function, &count });
	assert_int_equal(count, THREADS); /* once for each frame that runs it */
}

static void a_tuple_of_absurd_length_has_no_items(void **state)
{
	uint64_t items[4];

	set(constants, py.layout->probe.object_size, (void *)2);
	assert_int_equal(py_tuple__read(&py, (uintptr_t)constants, 0, items, 4), 2);
	set(constants, py.layout->probe.object_size, (void *)(1UL << 40));
	assert_int_equal(py_tuple__read(&py, (uintptr_t)constants, 0, items, 4), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_thread_is_visited_once),
		TEST(a_cycle_of_frames_costs_other_threads_nothing),
		TEST(code_that_holds_itself_is_searched_once),
		TEST(a_tuple_of_absurd_length_has_no_items),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
