/* What the sessions of one run have in common. Once they have started, any thread may use it. */
#pragma once

#include "attach/births.h"
#include "attach/spares.h"
#include "collect/ledger.h"
#include "presets/choice.h"
#include "report/trace.h"
#include "target/memo.h"

#define KIN_ROOMY_MAX 32 /* at once; the tracers of more are lean */
#define KIN_AT_ONCE_MAX 512
#define KIN_IN_ALL_MAX 4096

/* Some sessions. */
struct sessions {
	struct execprof *const *items;
	size_t count;
};

struct kin {
	/* These are set before any session starts. */
	struct execprof_options options;
	struct choice choice; /* of its preset, whose file is read once */
	bool by_instruction;
	uint64_t dump_limit;		/* 0 unless tensors are dumped */
	const struct preset *framework; /* of a pipeline that a founder had, or NULL */
	uint64_t skip;		/* so many requests of each process stay out of the statistics */
	const char *note;	/* the user's */
	bool several;		/* processes come and go, and each session retires by itself */
	struct births *births;	/* NULL unless children are followed */
	struct trace *timeline; /* or NULL */
	struct binary *driver;	/* CUDA's, as the first processes have or would get it; or NULL */
	int bell;		/* an eventfd that a session rings when it retires */

	struct spares spares;
	struct memo memo;

	pthread_mutex_t lock;
	struct execprof *roster[KIN_IN_ALL_MAX]; /* those that are or were traced */
	size_t admitted, retired;
	struct ledger ledger; /* for its notes */
	/* What processes that went untraced did to the rows, and when they last did. */
	enum coverage coverage;
	uint64_t marked_ns;
	uint64_t blind_ns; /* the longest that a new process ran before its probes were in */
};

int kin__init(struct kin *kin, struct execprof_error *error);
/* Puts the session on the roster, for good. Fails beyond the limits. */
int kin__admit(struct kin *kin, struct execprof *session, struct execprof_error *error);
/* A session has ended. */
void kin__retire(struct kin *kin, bool admitted);
/* As it is now. It only ever grows. */
struct sessions kin__roster(struct kin *kin);
/* For the merged report. A coverage other than exact marks all of its rows. */
void kin__note(struct kin *kin, enum coverage coverage, const char *note);
void kin__note_blind_time(struct kin *kin, uint64_t ns);
void kin__free(struct kin *kin);
