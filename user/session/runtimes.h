/* The list of native runtimes. */
#pragma once

#include "native/runtime.h"

/* Up to a NULL. Messages list their titles in this order. */
extern const struct runtime_ops *const all_runtimes[];
