/*
 * Checks the watchpoints against the samples. A stage that a sample finds running with no open span
 * was missed: its row is marked and gets the sample's time, and its function is added to the needs.
 */
#pragma once

#include "pytrace/hits.h"
#include "pytrace/sampler.h"

void missed__check_sample(struct hits *hits, const struct sample *sample);
