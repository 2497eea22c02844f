#include "pytrace/registers.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "pytrace/obstacles.h"

#define SHARE_MAX 0.10 /* of the time, for the hits on one code object */
#define EXCESS_NS_MAX (20 * NS_PER_MS)

static struct watched_code *shared(const struct registers *registers, size_t index)
{
	return &tracer__py(registers->calls->tracer)->watched[index];
}

const struct watch_register *registers__find(const struct registers *registers, uint64_t code)
{
	for (size_t i = 0; code && i < WATCH_REGISTERS; i++) {
		if (registers->items[i].code == code)
			return &registers->items[i];
	}
	return NULL;
}

size_t registers__count(const struct registers *registers)
{
	size_t count = 0;

	for (size_t i = 0; i < WATCH_REGISTERS; i++)
		count += registers->items[i].code != 0;
	return count;
}

/* Arms a free register. Returns 0 or a negative errno. */
static int assign(struct registers *registers, uint64_t code, bool wakes)
{
	const struct py_runtime *py = registers->calls->codes.py;
	struct watch_register *item = registers->items;
	struct watched_code *watched;
	uint32_t unknown = 0;
	int status;

	while (item->code)
		item++;
	tracer__py(registers->calls->tracer)->is_watching = true;
	status = shared_watchpoint__open(
		&item->watchpoint, tracer__program(registers->calls->tracer, TRACER_WATCH_CODE),
		py->process, code);
	if (status)
		return status;
	watched = shared(registers, item - registers->items);
	*watched = (struct watched_code){ .wakes = wakes };
	__atomic_store_n(&watched->address, code, __ATOMIC_SEQ_CST);
	/* What we read holds unless there has been a hit since, and then BPF knows better. */
	__atomic_compare_exchange_n(&watched->references, &unknown, py__int(py, code, 0), false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	*item = (struct watch_register){ item->watchpoint, code, wakes, clock__now() };
	item->covered_ns = unprobed__now(registers->unprobed) ? item->armed_ns
							      : registers->unprobed->probed_ns;
	return 0;
}

/* Whether a register is held by a function that only might matter, and would not get it again. */
static bool has_spare(const struct registers *registers)
{
	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		bool is_spare = registers->items[i].code;

		array__for_each(need, &registers->calls->needs.list)
			is_spare &=
				need->code != registers->items[i].code || need->kind == NEED_SPARE;
		if (is_spare)
			return true;
	}
	return false;
}

/* Returns 0, also for a need that can do without, or a negative errno. */
static int allocate_one(struct registers *registers, const struct py_need *need)
{
	const struct py_calls *calls = registers->calls;
	const struct py_runtime *py = calls->codes.py;
	const bool is_request =
		need->row && need->row->label->kind == LABEL_METHOD && need->kind == NEED_STAGE;

	if (registers__find(registers, need->code) || !py__is_alive(py, need->code, py->code_type))
		return 0;
	if (!need->is_watchable || map__get_id(&registers->too_busy, need->code) ||
	    !obstacles__allow_watchpoints(calls))
		return need->kind >= NEED_STAGE ? -E2BIG : 0;
	if (registers__count(registers) >= obstacles__code_registers(calls))
		return need->kind >= NEED_STAGE || (need->kind > NEED_SPARE && has_spare(registers))
			       ? -E2BIG
			       : 0;
	if (!tracer__py(calls->tracer)->gil_holder)
		return -EAGAIN;
	return assign(registers, need->code, is_request);
}

int registers__allocate(struct registers *registers)
{
	struct py_needs *needs = &registers->calls->needs;

	for (int kind = NEED_NAMED; kind >= NEED_SPARE; kind--) {
		array__for_each(need, &needs->list) {
			const int status =
				(int)need->kind == kind ? allocate_one(registers, need) : 0;

			if (status)
				return status;
		}
	}
	needs->has_changed = false;
	registers__mark_needs(registers);
	return 0;
}

void registers__mark_needs(const struct registers *registers)
{
	array__for_each(need, &registers->calls->needs.list) {
		const struct watch_register *held = registers__find(registers, need->code);
		uint64_t covered_ns = held ? held->covered_ns : UINT64_MAX;

		if (!unprobed__now(registers->unprobed))
			covered_ns = MIN(covered_ns, registers->unprobed->probed_ns);
		if (covered_ns == UINT64_MAX && need->kind >= NEED_STAGE)
			continue; /* the probes are on their way */
		if (covered_ns == UINT64_MAX && need->kind != NEED_SPARE)
			need->coverage = MAX(need->coverage, COVERAGE_SAMPLED);
		else if (need->since_ns && need->since_ns < covered_ns && need->kind != NEED_SPARE)
			need->coverage = MAX(need->coverage, COVERAGE_LATE);
		need->since_ns = 0;
	}
}

uint64_t registers__find_busy(struct registers *registers, uint64_t elapsed_ns)
{
	const uint64_t hit_ns = costs__of_hit(tracer__costs(registers->calls->tracer), HIT_WATCHED);
	uint64_t busy = 0;

	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		struct watch_register *item = &registers->items[i];
		const uint64_t hits =
			__atomic_load_n(&shared(registers, i)->hits, __ATOMIC_RELAXED);

		if (!item->code)
			continue;
		item->excess_ns += (hits - MIN(item->hits, hits)) * hit_ns;
		item->excess_ns -= MIN(item->excess_ns, (uint64_t)(SHARE_MAX * (double)elapsed_ns));
		item->hits = hits;
		if (item->excess_ns > EXCESS_NS_MAX)
			busy = item->code;
	}
	if (busy)
		map__insert(&registers->too_busy, busy);
	return busy;
}

static void release(struct registers *registers, size_t index)
{
	registers->closed_hits += shared_watchpoint__close(&registers->items[index].watchpoint);
	registers->items[index].code = 0;
	*shared(registers, index) = (struct watched_code){ 0 };
}

static bool is_not_of(struct py_need *need, void *code)
{
	return need->code != *(const uint64_t *)code;
}

void registers__release_freed(struct registers *registers)
{
	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		uint64_t code = registers->items[i].code;

		if (code && shared(registers, i)->freed) {
			release(registers, i);
			py_needs__filter(&registers->calls->needs, is_not_of, &code);
		}
	}
}

void registers__release_all(struct registers *registers)
{
	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		if (registers->items[i].code)
			release(registers, i);
	}
}
