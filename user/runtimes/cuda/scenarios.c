#include "runtimes/cuda/scenarios.h"

#include <math.h>

/* Two would do if the scenarios were many, and their guesses as far out as they are taken to be. */
#define DEVIATIONS 2.5

double scenarios__median(const struct scenarios *scenarios)
{
	double sorted[SCENARIOS];

	for (int i = 0; i < SCENARIOS; i++) {
		int place = i;

		for (; place && sorted[place - 1] > scenarios->ns[i]; place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = scenarios->ns[i];
	}
	return (sorted[SCENARIOS / 2 - 1] + sorted[SCENARIOS / 2]) / 2;
}

double scenarios__mean(const struct scenarios *scenarios)
{
	double sum = 0;

	for (int i = 0; i < SCENARIOS; i++)
		sum += scenarios->ns[i];
	return sum / SCENARIOS;
}

void scenarios__add(struct scenarios *sum, const struct scenarios *part)
{
	for (int i = 0; i < SCENARIOS; i++)
		sum->ns[i] += part->ns[i];
}

struct estimate estimate__around(const struct scenarios *scenarios, double ns)
{
	struct estimate estimate = { ns };

	for (int i = 0; i < SCENARIOS; i++)
		estimate.deviations.ns[i] = scenarios->ns[i] - estimate.ns;
	return estimate;
}

void estimate__add(struct estimate *sum, const struct estimate *part, int sign)
{
	sum->ns += sign * part->ns;
	for (int i = 0; i < SCENARIOS; i++)
		sum->deviations.ns[i] += sign * part->deviations.ns[i];
}

double estimate__error(const struct estimate *estimate)
{
	double squares = 0;

	for (int i = 0; i < SCENARIOS; i++)
		squares += estimate->deviations.ns[i] * estimate->deviations.ns[i];
	return DEVIATIONS * sqrt(squares / SCENARIOS);
}
