/* What the files of family/ share. */
#pragma once

#include "family/family.h"
#include "session/session.h"

/* A process that is alive, or whose session has yet to be reaped. */
struct family_member {
	struct execprof *session;
	struct birth owed; /* its latest, until the session vouches for it; or zeros */
};

struct family {
	struct kin kin;
	/* The processes that were there at the start. Those that the user named come first. */
	ARRAY(struct execprof *) founders;
	size_t named;
	bool started;
	uint64_t reset_ns;

	/* From the start on, these are the keeper's. */
	ARRAY(struct family_member) members;
	uint64_t births_lost;

	pthread_t keeper;
	bool keeping;
	_Atomic bool stopping;
	int ended; /* an eventfd, or -1 for a single process */
};

/* keeper.c: the thread that sees processes come and go. */
int keeper__start(struct family *family, struct execprof_error *error);
/* Stops every session too. */
void keeper__stop(struct family *family);

/* members.c */
/* Takes over the session, even if it fails. */
struct family_member *members__add(struct family *family, struct execprof *session,
				   bool is_founder);
void members__take_birth(const struct birth *birth, void *context);
/* Finds descendants that no birth has told of. Before the start, they become founders. */
int members__find_descendants(struct family *family, struct execprof_error *error);
/* Lets go of those that have ended. Returns how many have not. */
size_t members__prune(struct family *family);
/* Marks the rows if the member may have made calls that its session knows nothing of. */
void members__settle(struct family *family, struct family_member *member);

/* results.c: the founders, and then the rest of the roster. The caller frees the items. */
bool family__everyone(struct family *family, struct sessions *everyone);
