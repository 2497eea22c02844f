/* The user who ran sudo, if anyone did. A command runs as that user, who also owns what we write.
 */
#pragma once

#include "execprof.h"

/* For a child of ours: becomes that user for good, and keeps no capability of ours. Returns -1,
 * with errno, on failure. */
int invoker__become(void);
/* Gives away a file that we have just created. False if it stays ours. */
bool invoker__give(int fd);
/* That user's id, or without sudo ours. */
uid_t invoker__uid(void);
/* Whether that user could reach the directory and write this entry of it. True without sudo. */
bool invoker__may_write(int directory, const char *name);
