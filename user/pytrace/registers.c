#include "pytrace/registers.h"

#include <sys/param.h>

#include <errno.h>

#include "base/clock.h"

#define DEBT_NS_MAX (20 * NS_PER_MS)

static struct watched_code *shared(const struct registers *registers, size_t index)
{
	return &tracer__py(registers->tracer)->watched[index];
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

int registers__assign(struct registers *registers, uint64_t code, bool wakes, uint64_t covered_ns)
{
	struct watch_register *item = registers->items;
	struct watched_code *watched;
	uint32_t unknown = 0;
	int status;

	while (item->code) {
		if (++item == registers->items + WATCH_REGISTERS)
			return -E2BIG;
	}
	status = shared_watchpoint__open(&item->watchpoint,
					 tracer__program(registers->tracer, TRACER_WATCH_CODE),
					 registers->py->process, code);
	if (status)
		return status;
	watched = shared(registers, item - registers->items);
	*watched = (struct watched_code){ .wakes = wakes };
	__atomic_store_n(&watched->address, code, __ATOMIC_SEQ_CST);
	/* What we read holds unless there has been a hit since, and then BPF knows better. */
	__atomic_compare_exchange_n(&watched->references, &unknown, py__int(registers->py, code, 0),
				    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	*item = (struct watch_register){ item->watchpoint, code, wakes, clock__now() };
	item->covered_ns = MIN(covered_ns, item->armed_ns);
	return 0;
}

void registers__release(struct registers *registers, uint64_t code)
{
	for (size_t i = 0; code && i < WATCH_REGISTERS; i++) {
		if (registers->items[i].code != code)
			continue;
		registers->closed_hits += shared_watchpoint__close(&registers->items[i].watchpoint);
		registers->items[i].code = 0;
		*shared(registers, i) = (struct watched_code){ 0 };
	}
}

void registers__release_all(struct registers *registers)
{
	for (size_t i = 0; i < WATCH_REGISTERS; i++)
		registers__release(registers, registers->items[i].code);
}

uint64_t registers__find_busy(struct registers *registers, uint64_t elapsed_ns, double share)
{
	const uint64_t hit_ns = costs__of_hit(tracer__costs(registers->tracer), HIT_WATCHED);
	uint64_t busy = 0;

	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		struct watch_register *item = &registers->items[i];
		const uint64_t hits =
			__atomic_load_n(&shared(registers, i)->hits, __ATOMIC_RELAXED);

		if (!item->code)
			continue;
		item->debt_ns += (hits - MIN(item->hits, hits)) * hit_ns;
		item->debt_ns -= MIN(item->debt_ns, (uint64_t)(share * (double)elapsed_ns));
		item->hits = hits;
		if (item->debt_ns > DEBT_NS_MAX)
			busy = item->code;
	}
	return busy;
}

uint64_t registers__find_freed(const struct registers *registers)
{
	for (size_t i = 0; i < WATCH_REGISTERS; i++) {
		if (registers->items[i].code && shared(registers, i)->freed)
			return registers->items[i].code;
	}
	return 0;
}
