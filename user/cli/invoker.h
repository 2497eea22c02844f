/* The user who ran sudo, if anyone did. A command runs as that user, who also owns what we write.
 */
#pragma once

#include "execprof.h"

/* For a child of ours: becomes that user for good. Returns -1, with errno, on failure. */
int invoker__become(void);
/* Gives away a file that we have just created. False if it stays ours. */
bool invoker__give(int fd);
