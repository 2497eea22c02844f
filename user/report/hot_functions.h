/*
 * Chooses the sampled functions that get Prometheus series.
 *
 * A function is judged by its share of the latest few thousand samples, so one that turns up after
 * a day is found as soon as one that was there from the start. It then keeps its series, since one
 * that comes and goes breaks rate(). Only when all places are taken does a newly hot function get
 * that of one that has stopped running, as the functions of an unloaded model have.
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "snapshot/snapshot.h"

#define HOT_FUNCTIONS_MAX 100
#define HOT_FUNCTION_IDLE_NS (60 * NS_PER_S) /* after which it may lose its place */

/* Of one process. Zero it to begin. */
struct hot_functions {
	struct map known; /* the functions that have self time, by name and place */
	size_t chosen;
	uint64_t resets;
	uint64_t round;			    /* counts the snapshots */
	uint64_t samples_before, ns_before; /* when the window of samples began */
};

/* Given each whole-run snapshot in turn, removes the functions that are to have no series. */
void hot_functions__keep(struct hot_functions *hot, struct execprof_snapshot *snapshot);
/* Leaves it zeroed. */
void hot_functions__clear(struct hot_functions *hot);
