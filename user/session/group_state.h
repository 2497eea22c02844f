/* What the files of group/ share. */
#pragma once

#include "session/group.h"
#include "session/session.h"

/* A process that is alive, or whose session has yet to be reaped. */
struct group_member {
	struct execprof *session;
	struct proc_event owed; /* its latest, until the session vouches for it; or zeros */
};

struct process_group {
	struct shared_context shared;
	/* The processes that were there at the start. Those that the user named come first. */
	ARRAY(struct execprof *) roots;
	size_t named;
	bool started;
	uint64_t reset_ns;

	/* From the start on, these are the monitor's. */
	ARRAY(struct group_member) members;
	uint64_t proc_events_lost;

	pthread_t monitor;
	bool keeping;
	_Atomic bool stopping;
	int ended; /* an eventfd, or -1 for a single process */
};

/* monitor.c: the thread that sees processes come and go. */
int monitor__start(struct process_group *group, struct execprof_error *error);
/* Stops every session too. */
void monitor__stop(struct process_group *group);

/* members.c */
/* Takes over the session, even if it fails. */
struct group_member *members__add(struct process_group *group, struct execprof *session,
				  bool is_root);
void members__take_proc_event(const struct proc_event *proc_event, void *context);
/* Finds descendants that no proc_event has told of. Before the start, they become roots. */
int members__find_descendants(struct process_group *group, struct execprof_error *error);
/* Lets go of those that have ended. Returns how many have not. */
size_t members__prune(struct process_group *group);
/* Marks the rows if the member may have made calls that its session knows nothing of. */
void members__settle(struct process_group *group, struct group_member *member);

/* results.c: the roots, and then the rest of the roster. The caller frees the items. */
bool process_group__everyone(struct process_group *group, struct sessions *everyone);
