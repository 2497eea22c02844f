/* Gives the registers to the needs, most pressing first, and marks the needs that went without. */
#include "pytrace/watch_parts.h"

#include <errno.h>
#include <sys/param.h>

#include "pytrace/obstacles.h"

#define CODE_SHARE_MAX 0.10 /* of the time, for the hits on one code object */

static bool is_request(const struct py_need *need)
{
	return need->row && need->row->label->kind == LABEL_METHOD && need->kind == NEED_STAGE;
}

/* Returns 0, also for one that can do without, or a negative errno. */
static int grant(struct watch *watch, const struct py_need *need)
{
	const struct py_runtime *py = watch->calls->codes.py;

	if (registers__find(&watch->registers, need->code) ||
	    !py__is_alive(py, need->code, py->code_type))
		return 0;
	if (!need->is_watchable || map__get_id(&watch->shunned, need->code) ||
	    !obstacles__allow_watchpoints(watch->calls) ||
	    registers__count(&watch->registers) >= obstacles__code_registers(watch->calls))
		return need->kind >= NEED_STAGE ? -E2BIG : 0;
	if (!watch__shared(watch)->gil_holder)
		return -EAGAIN;
	watch__charge(watch);
	watch__shared(watch)->is_watching = true;
	return registers__assign(&watch->registers, need->code, is_request(need),
				 unprobed__now(&watch->unprobed) ? UINT64_MAX : watch->probed_ns);
}

/* Marks the need for the calls that can have been missed so far. */
static void judge(const struct watch *watch, struct py_need *need)
{
	const struct watch_register *held = registers__find(&watch->registers, need->code);
	uint64_t covered_ns = held ? held->covered_ns : UINT64_MAX;
	const bool is_module = need->row && need->row->label->kind == LABEL_MODULE;

	if (!unprobed__now(&watch->unprobed))
		covered_ns = MIN(covered_ns, watch->probed_ns);
	if (covered_ns == UINT64_MAX && need->kind >= NEED_STAGE)
		return; /* the probes are on their way */
	if (covered_ns == UINT64_MAX && need->kind != NEED_SPARE)
		need->coverage =
			MAX(need->coverage, is_module ? COVERAGE_PARTIAL : COVERAGE_SAMPLED);
	else if (need->since_ns && need->since_ns < covered_ns && need->kind != NEED_SPARE)
		need->coverage = MAX(need->coverage, COVERAGE_LATE);
	need->since_ns = 0;
}

void grants__judge(struct watch *watch)
{
	array__for_each(need, &watch->calls->needs.list)
		judge(watch, need);
}

bool grants__deal(struct watch *watch)
{
	struct py_needs *needs = &watch->calls->needs;
	int status = 0;

	if (!needs->has_changed)
		return true;
	for (int kind = NEED_NAMED; kind >= NEED_SPARE; kind--) {
		array__for_each(need, &needs->list) {
			if (!status && (int)need->kind == kind)
				status = grant(watch, need);
		}
	}
	/* While threads are starting, there is no telling whether they inherit a watchpoint. */
	if (status && (status != -EAGAIN || watch->phase > WATCH_ARMED))
		watch->wants_probes = true;
	if (status && status != -EAGAIN && status != -E2BIG)
		watch->obstacle = obstacles__of_failure(status);
	needs->has_changed = status;
	if (!status)
		grants__judge(watch);
	return !status;
}

static bool is_not_of(struct py_need *need, void *code)
{
	return need->code != *(const uint64_t *)code;
}

void grants__mind(struct watch *watch, uint64_t elapsed_ns)
{
	struct py_needs *needs = &watch->calls->needs;
	uint64_t code = registers__find_busy(&watch->registers, elapsed_ns, CODE_SHARE_MAX);

	array__for_each(need, &needs->list) {
		if (need->code == code && need->kind >= NEED_STAGE)
			watch->obstacle =
				"a function is called so often that watchpoints would cost more";
	}
	if (code) {
		map__put_id(&watch->shunned, code, watch);
		watch->wants_probes = true;
	}
	while ((code = registers__find_freed(&watch->registers))) {
		registers__release(&watch->registers, code);
		py_needs__filter(needs, is_not_of, &code);
	}
}
