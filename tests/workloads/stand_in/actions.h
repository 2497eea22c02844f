/* What the two pipelines do on the stand-in, and the books that they keep of it. */
#pragma once

#define STAGES_MAX 64

enum side {
	INSIDE,
	OUTSIDE,
};

/* A word and up to three numbers: see actions.c. */
void act(const char *action);
/* Read the truth just inside a stage and just outside it: with a sign of -1 before, and 1 after. */
void keep_books(int stage, enum side side, int sign);
/* As a line of JSON. Then clears them. */
void print_books(void);
