/*
 * The length of a vector instruction. Capstone 4 knows only part of AVX-512, and Halide and its
 * like use the rest. None of those jumps or can be probed, so all that is needed is to step over
 * them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 0 unless `code` begins with a whole instruction in the VEX or EVEX encoding. */
size_t x86__vector_length(const uint8_t *code, size_t size);
