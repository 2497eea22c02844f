/* The user who ran sudo, if any. A command runs as that user, who also owns what we write. */
#pragma once

#include "execprof.h"

/* In a child: becomes that user for good, without capabilities. Fails with -1 and errno. */
int sudo_user__become(void);
/* Gives a newly created file to that user. False if it stays ours. */
bool sudo_user__chown(int fd);
/* That user's id, or without sudo ours. */
uid_t sudo_user__uid(void);
/* Whether that user could reach the directory and write this entry of it. True without sudo. */
bool sudo_user__may_write(int directory, const char *name);
