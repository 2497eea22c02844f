/*
 * A native pipeline on the stand-in. A request is a script for each thread, with | between them. In
 * a script, "stage N" to "end" is a call of stage_N, and the rest are actions, with ; between all.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "actions.h"

#define THREADS_MAX 8

static void perform(char **script);

#define STAGE(tens, units)                                                                         \
	__attribute__((noinline)) void stage_##tens##units(char **script)                          \
	{                                                                                          \
		keep_books(10 * (tens) + (units), INSIDE, -1);                                     \
		perform(script);                                                                   \
		keep_books(10 * (tens) + (units), INSIDE, 1);                                      \
	}
#define NAME(tens, units) stage_##tens##units,
#define TEN(X, t) X(t, 0) X(t, 1) X(t, 2) X(t, 3) X(t, 4) X(t, 5) X(t, 6) X(t, 7) X(t, 8) X(t, 9)
#define ALL(X) TEN(X, 0) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5)

ALL(STAGE)

static void (*const stages[])(char **script) = { ALL(NAME) };

static void perform(char **script)
{
	const char *action;

	while ((action = strsep(script, ";")) && strcmp(action, "end") != 0) {
		int stage;

		if (strncmp(action, "stage ", strlen("stage ")) != 0) {
			act(action);
			continue;
		}
		stage = (int)strtol(action + strlen("stage "), NULL, 10);
		keep_books(stage, OUTSIDE, -1);
		stages[stage](script);
		keep_books(stage, OUTSIDE, 1);
	}
}

static void *run_thread(void *script)
{
	perform(&(char *){ script });
	return NULL;
}

static void answer(char *request)
{
	char *own = strsep(&request, "|");
	pthread_t threads[THREADS_MAX];
	int count = 0;

	while (request)
		pthread_create(&threads[count++], NULL, run_thread, strsep(&request, "|"));
	if (*own)
		perform(&own);
	while (count)
		pthread_join(threads[--count], NULL);
	print_books();
}

int main(int argc, char **argv)
{
	char *line = NULL;
	size_t size = 0;

	answer(argc > 1 ? argv[1] : (char[]){ "" });
	while (getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		answer(line);
	}
	free(line);
	return 0;
}
