/* What a probe hit costs on this machine, measured by probing ourselves. */
#pragma once

#include "attach/links.h"

/* Leaves its links open among the others, since closing takes long. Returns 0 or -errno. */
int cost__measure(struct links *links, const struct bpf_program *program,
		  uint64_t hit_ns[HIT_KINDS]);
