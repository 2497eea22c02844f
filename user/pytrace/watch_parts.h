/* What the files of the watch engine share. */
#pragma once

#include "pytrace/watch.h"

#define BIT(batch) (1U << (batch))
#define ALL_CALLS (BIT(PY_BATCH_LASTING) | BIT(PY_BATCH_RAISES) | BIT(PY_BATCH_CALLS))

enum watch_phase {
	WATCH_OFF,
	WATCH_ARMED,
	WATCH_DRAINING,
	WATCH_ALONE,
};

struct watch {
	struct py_calls *calls;
	const struct py_demand *demand;
	const struct py_probes *probes;
	enum watch_policy policy;
	unsigned int batches; /* those that are attached */
	bool is_stopped;

	enum watch_phase phase;
	uint64_t phase_ns;
	struct unprobed unprobed;
	uint64_t probed_ns; /* since when all calls have been probed, or until the hand-over were */
	const char *obstacle; /* one that is for good; or NULL */
	bool wants_probes;    /* for now */
	bool has_definitions; /* all of those that the patterns name */
	uint64_t building_ns; /* when one was last made, or a module for the first pipeline */
	bool has_called_modules;
	int image; /* see process__open_image() */

	struct registers registers;
	struct slots slots;
	struct hits hits;
	struct map shunned; /* a set of code objects that are called too often to watch */

	/* What the probes have cost beyond what they are worth, as of these readings. */
	uint64_t debt_ns;
	uint64_t tended_ns, interpreter_ns, frame_calls;

	struct process_usage usage; /* when armed_ns was last brought up to date */
	uint64_t armed_ns;
	uint64_t skipped_hits;
};

static inline struct py_shared *watch__shared(const struct watch *watch)
{
	return tracer__py(watch->calls->tracer);
}

/* watch.c */
void watch__attach_or_note(struct watch *watch, unsigned int batches);
void watch__detach(struct watch *watch, enum py_batch batch);
/* Call it before a watchpoint is armed or disarmed. */
void watch__charge(struct watch *watch);

/* grants.c */
/* Returns whether all that can be armed is. */
bool grants__deal(struct watch *watch);
/* Marks the needs for the calls that can have been missed so far. */
void grants__judge(struct watch *watch);
/* Takes back the registers of code that is freed, or is called too often. */
void grants__mind(struct watch *watch, uint64_t elapsed_ns);

/* definitions.c */
void definitions__await(struct watch *watch);
void definitions__take(struct watch *watch, const struct definition_event *event);

/* handover.c */
void handover__weigh(struct watch *watch, uint64_t elapsed_ns);
bool handover__is_costly(const struct watch *watch);
/* What keeps the probes on all calls for good; or NULL. */
const char *handover__obstacle(const struct watch *watch);
bool handover__is_due(const struct watch *watch);
void handover__begin(struct watch *watch);
/* For a start without the probes on all calls. */
void handover__skip(struct watch *watch);
void handover__advance(struct watch *watch, uint64_t now_ns);
bool handover__must_undo(struct watch *watch);
void handover__undo(struct watch *watch);
void handover__disarm(struct watch *watch);
void handover__open_image(struct watch *watch);
