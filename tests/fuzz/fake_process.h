/* A target that is not there: its memory is an array, and its time passes when we say. */
#pragma once

#include "target/process.h"

#define FAKE_BASE 0x7f0000000000ULL
#define FAKE_BYTES (96 << 10)
#define FAKE_TEARS_MAX 8

/* A word that the target keeps changing: it trades places with `other` every `period` reads. */
struct tear {
	uint64_t address, other;
	unsigned int period, reads;
};

struct fake_process {
	uint8_t memory[FAKE_BYTES]; /* at FAKE_BASE */
	struct tear tears[FAKE_TEARS_MAX];
	size_t tear_count;
	uint64_t reads;
	uint64_t now_ns;
	bool threads_ended;
};

extern struct fake_process fake_process;

/* Empties all but the memory. */
void fake_process__restart(void);
/* The range must lie within the memory. */
void fake_process__write(uint64_t address, const void *bytes, size_t size);
