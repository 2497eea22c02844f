/* The processor's time-stamp counter, which ticks at one rate whatever the core's frequency is. */
#pragma once

#include <stdint.h>

/* Its rate on this host, to 0.1 MHz. The first call measures that, which takes a few ms. */
uint64_t tsc__hz(void);
