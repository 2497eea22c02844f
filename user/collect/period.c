#include "collect/period.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

const void *period__recall(struct period *period, uint64_t id, const void *value, size_t size)
{
	void *copy = period->to ? map__add_id(&period->to->counters, id, size) : NULL;

	if (copy)
		memcpy(copy, value, size);
	period->incomplete |= period->to && !copy;
	return period->from ? map__get_id(&period->from->counters, id) : NULL;
}

void period__clip(struct period *period, uint64_t id, void *counters, size_t size)
{
	const uint64_t *earlier = period__recall(period, id, counters, size);
	uint64_t *now = counters;

	for (size_t i = 0; earlier && i < size / sizeof(*now); i++)
		now[i] = since(earlier[i], now[i]);
}

void baseline__free(struct baseline *baseline)
{
	map__clear(&baseline->counters, free);
	*baseline = (struct baseline){ 0 };
}
