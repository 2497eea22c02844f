/*
 * What every fuzz target includes.
 *
 * Noise would not get past the first check of most readers. So a target takes its input as a run of
 * choices, from which it builds something sound and then damages it. A spent input chooses 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"

#define require(truth)                                                                             \
	((truth) ? (void)0                                                                         \
		 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #truth),          \
		    abort()))

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct input {
	const uint8_t *bytes;
	size_t size;
};

uint8_t input__byte(struct input *input);
void input__fill(struct input *input, void *out, size_t size);
/* One of so many, up to 65536. */
size_t input__choice(struct input *input, size_t count);
/* True for one byte in so many, and never for 0. */
bool input__rarely(struct input *input, unsigned int one_in);
/* A small number, one next to a power of two, a negative one, or any. */
uint64_t input__number(struct input *input);
/* Any bytes but NUL, mixed with `words`, which end in NULL, and with repeats of both. */
void input__text(struct input *input, const char *const *words, char *out, size_t size);

#define input__pick(input, table) ((table)[input__choice((input), ARRAY_SIZE(table))])

/* A descriptor, to be closed, of a file that holds these bytes. */
int file__holding(const void *bytes, size_t size);
/* Whether it is valid UTF-8 that cannot steer a terminal. It shares no code with base/text.c. */
bool text__is_safe(const char *text, bool has_lines);
