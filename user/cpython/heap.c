/*
 * The garbage collector keeps the objects that it tracks on circular, doubly linked lists. They
 * change as we walk them, so a link may lead to freed memory, into another list or round a false
 * cycle. A broken walk is tried again from the other end, and then with fresh copies of the pages.
 */
#include "cpython/heap.h"

#include "base/clock.h"
#include "cpython/mimalloc.h"

#define LISTS (PY_GENERATIONS + 1)
#define ATTEMPTS 3
#define WALK_NS_MAX (2 * NS_PER_S)
#define LINK_FLAGS 3ULL

enum direction {
	FORWARD,
	BACKWARD,
};

struct walk {
	const struct py_runtime *py;
	uint64_t heads[LISTS];
	uint64_t deadline_ns; /* in our own processor time, so a busy host only makes it later */
	void (*visit)(uint64_t object, uint64_t type, void *context);
	void *context;
};

uint64_t py_heap__interpreter(const struct py_runtime *py)
{
	return py->address ? py__field(py, py->address, py->layout->runtime_interpreter) : 0;
}

bool py_heap__is_ending(const struct py_runtime *py)
{
	return !py_heap__interpreter(py) ||
	       py__field(py, py->address, py->layout->runtime_finalizing);
}

uint64_t py_heap__modules(const struct py_runtime *py)
{
	const uint64_t interpreter = py_heap__interpreter(py);

	if (!interpreter)
		return 0;
	return py_dict__get(py, py__field(py, interpreter, py->layout->interpreter_sysdict),
			    "modules");
}

static bool is_head(const struct walk *walk, uint64_t node)
{
	for (int list = 0; list < LISTS; list++) {
		if (node == walk->heads[list])
			return true;
	}
	return false;
}

/* False if the list broke under us: an object was freed, or a collection reordered it. */
static bool walk_list(const struct walk *walk, uint64_t head, enum direction direction)
{
	const struct py_runtime *py = walk->py;
	uint64_t node = head, landmark = 0;

	for (uint64_t steps = 1;; steps++) {
		node = py__field(py, node, (int)(direction * sizeof(node))) & ~LINK_FLAGS;
		if (is_head(walk, node))
			return node == head;
		if (!node || node == landmark ||
		    (steps % 4096 == 0 && clock__effort() > walk->deadline_ns))
			return false;
		if ((steps & (steps - 1)) == 0) /* Brent's way of noticing a cycle */
			landmark = node;
		walk->visit(node + py->layout->gc_head_size,
			    py__type_of(py, node + py->layout->gc_head_size), walk->context);
	}
}

bool py_heap__for_each(const struct py_runtime *py,
		       void (*visit)(uint64_t object, uint64_t type, void *context), void *context)
{
	const uint64_t interpreter = py_heap__interpreter(py);
	struct walk walk = { py, { 0 }, clock__effort() + WALK_NS_MAX, visit, context };

	if (!interpreter)
		return true;
	if (py_layout__is_free_threaded(py->layout)) {
		const uint64_t sys = py__field(py, interpreter, py->layout->interpreter_sysdict);

		return !sys || py_mimalloc__for_each(py, sys, walk.deadline_ns, visit, context);
	}
	for (uint64_t generation = 0; generation < PY_GENERATIONS; generation++)
		walk.heads[generation] = interpreter + py->layout->interpreter_generations +
					 generation * py->layout->generation_size;
	walk.heads[PY_GENERATIONS] = interpreter + py->layout->interpreter_frozen;
	/* Youngest first: an object that is promoted meanwhile moves to a list still to come. */
	for (int list = 0; list < LISTS; list++) {
		bool whole = false;

		for (int attempt = 0; !whole && attempt < ATTEMPTS; attempt++) {
			process__begin_caching(py->process);
			whole = walk_list(&walk, walk.heads[list], FORWARD) ||
				walk_list(&walk, walk.heads[list], BACKWARD);
			process__end_caching(py->process);
		}
	}
	return clock__effort() <= walk.deadline_ns;
}
