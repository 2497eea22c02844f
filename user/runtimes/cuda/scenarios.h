/* A time in each of the scenarios of estimator.h. Their median is shown, with their spread. */
#pragma once

#define SCENARIOS 16

struct scenarios {
	double ns[SCENARIOS];
};

/* A time, and how far each scenario is from it. */
struct estimate {
	double ns;
	struct scenarios deviations;
};

double scenarios__median(const struct scenarios *scenarios);
double scenarios__mean(const struct scenarios *scenarios);
void scenarios__add(struct scenarios *sum, const struct scenarios *part);

struct estimate estimate__around(const struct scenarios *scenarios, double ns);
/* `sign` is 1, or -1 to subtract. */
void estimate__add(struct estimate *sum, const struct estimate *part, int sign);
/* How far the scenarios say that the truth may be from the estimate, either way. */
double estimate__error(const struct estimate *estimate);
