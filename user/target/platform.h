/* Hosts that run our program but where nothing can be traced, whatever the privileges. */
#pragma once

#include "execprof.h"

/* Fails if we run in an emulator, on a kernel for another processor. */
int platform__check_processor(struct execprof_error *error);
/* Fails under gVisor, which imitates Linux. */
int platform__check_sandbox(struct execprof_error *error);
