#include "presets/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LENGTH_MAX 160

/* Levenshtein's distance, in which * covers any run for free. It gives up beyond `limit`. */
static int edit_distance(const char *glob, const char *name, int length, int limit)
{
	int row[LENGTH_MAX + 1];

	for (int i = 0; i <= length; i++)
		row[i] = i;
	for (; *glob; glob++) {
		const int gap = *glob != '*';
		int diagonal = row[0], least = row[0] += gap;

		for (int i = 1; i <= length; i++) {
			const bool same =
				*glob == '?' || tolower((unsigned char)*glob) ==
							tolower((unsigned char)name[i - 1]);
			const int best = MIN(diagonal + !same, MIN(row[i], row[i - 1]) + gap);

			diagonal = row[i];
			row[i] = best;
			least = MIN(least, best);
		}
		if (least > limit)
			return least;
	}
	return row[length];
}

static const char *last_part(const char *name)
{
	const char *part = name + strlen(name);

	while (part > name && part[-1] != '.' && part[-1] != ':')
		part--;
	return part;
}

int suggest__distance(const char *glob, const char *name)
{
	const int length = (int)strnlen(name, LENGTH_MAX + 1);
	const int limit = MIN(1 + (int)strnlen(glob, LENGTH_MAX) / 4, 4);
	const int distance =
		length <= LENGTH_MAX ? edit_distance(glob, name, length, limit) : limit + 1;

	if (distance <= limit)
		return distance;
	/* The right name, in a class or namespace that was left out or got wrong. */
	return strcmp(last_part(glob), last_part(name)) ? -1 : limit;
}

void suggestions__offer(struct suggestions *suggestions, int distance, const char *text)
{
	struct suggestion *best = suggestions->best, offered = { .distance = distance };
	size_t place = 0;

	snprintf(offered.text, sizeof(offered.text), "%s", text);
	for (size_t i = 0; i < suggestions->count; i++) {
		if (!strcmp(best[i].text, offered.text))
			return;
		place += best[i].distance <= distance;
	}
	if (place == SUGGESTIONS)
		return;
	suggestions->count = MIN(suggestions->count + 1, SUGGESTIONS);
	memmove(best + place + 1, best + place, (suggestions->count - place - 1) * sizeof(*best));
	best[place] = offered;
}

void suggestions__format(const struct suggestions *suggestions, char *out, size_t size)
{
	out[0] = '\0';
	for (size_t i = 0; i < suggestions->count; i++) {
		const char *joint = !i ? "" : i + 1 < suggestions->count ? ", " : " or ";
		const size_t used = strlen(out);

		snprintf(out + used, size - used, "%s%s", joint, suggestions->best[i].text);
	}
}
