#include "runtimes/halide/peaks.h"

#include <string.h>

static bool is_hidden_by(const struct peak *earlier, uint64_t value, bool is_exact)
{
	if (earlier->value == value)
		return is_exact || !earlier->is_exact;
	return earlier->value < value;
}

/* Joins the second and third into a bound. The first stays, since it is the whole run's peak. */
static void make_room(struct peaks *peaks)
{
	struct peak *items = peaks->falling.items;

	items[2].value = items[1].value;
	items[2].is_exact = false;
	memmove(&items[1], &items[2], (--peaks->falling.count - 1) * sizeof(*items));
}

void peaks__add(struct peaks *peaks, uint64_t value, bool is_exact)
{
	struct peak *last;

	if (!value)
		return;
	while (peaks->falling.count &&
	       is_hidden_by(&peaks->falling.items[peaks->falling.count - 1], value, is_exact))
		peaks->falling.count--;
	if (peaks->falling.count == PEAKS_MAX)
		make_room(peaks);
	last = array__add(&peaks->falling);
	if (last)
		*last = (struct peak){ ++peaks->added, value, is_exact };
	peaks->incomplete |= !last;
}

bool peaks__in(const struct peaks *peaks, struct period *period, uint64_t *peak)
{
	uint64_t before = 0;

	period__recall(period, (uintptr_t)peaks, &peaks->added, &before, sizeof(before));
	*peak = 0;
	if (peaks->incomplete)
		return false;
	array__for_each(each, &peaks->falling) {
		if (each->serial <= before)
			continue;
		if (each->is_exact)
			*peak = each->value;
		return each->is_exact;
	}
	return true;
}

void peaks__free(struct peaks *peaks)
{
	array__free(&peaks->falling);
	peaks->incomplete = false;
}
