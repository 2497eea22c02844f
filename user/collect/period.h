/*
 * Snapshots of a stretch of time: the last ten seconds, or one --interval.
 *
 * The collector's counters only rise. A baseline records them as a snapshot is taken, and a later
 * snapshot subtracts them. So a call belongs, whole, to the period in which it ends, and periods
 * that follow each other add up to the whole run.
 */
#pragma once

#include "base/array.h"
#include "base/histogram.h"

/* A zeroed baseline stands for the start. */
struct baseline {
	uint64_t time_ns;
	uint64_t resets; /* one from before a reset stands for the start too */
	ARRAY(struct baseline_record {
		uint64_t id;   /* the address or number that tells whose counters they are */
		size_t offset; /* in `bytes` */
	})
	records;
	ARRAY(uint8_t) bytes; /* the counters, as varints: most are small or 0 */
};

struct period {
	const struct baseline *from; /* NULL for the whole run */
	struct baseline *to;	     /* an empty one to fill in, or NULL */
	bool incomplete;	     /* memory ran out */
};

/*
 * Records a value whose size is a multiple of 8, and gives in `earlier` what it was at the start of
 * the period. False if it was not recorded then.
 */
bool period__recall(struct period *period, uint64_t id, const void *value, void *earlier,
		    size_t size);
/* Records a run of uint64_t, then takes from each what it was at the start of the period. */
void period__clip(struct period *period, uint64_t id, void *counters, size_t size);
/* The same for a histogram. */
void period__clip_histogram(struct period *period, uint64_t id, struct histogram *histogram);
/* Once all is recorded: makes the new baseline ready to be read. */
void period__finish(struct period *period);

/* In bytes. */
size_t baseline__size(const struct baseline *baseline);
/* Leaves the baseline zeroed. */
void baseline__free(struct baseline *baseline);
