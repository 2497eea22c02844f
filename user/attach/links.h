/*
 * Uprobes attached to a BPF program, limited to one process. A link is a descriptor and nothing
 * else, so the kernel removes its probes however we end.
 */
#pragma once

#include <bpf/libbpf.h>

#include "protocol.h"
#include "target/binary.h"
#include "target/process.h"

struct probe {
	uint64_t address;
	union cookie cookie;
};

/* Where the process has mapped a file. All zeros while it has yet to map the file. */
struct placement {
	bool is_mapped;
	uint64_t bias;
};

struct probe_set {
	struct binary *binary;
	const struct probe *probes;
	size_t count;
	bool on_return;
	int batch; /* for tracer__detach() */
	struct placement placement;
};

NAMED_ARRAY(links, struct link);

/* Whether a set of probes is one uprobe_multi link here (Linux 6.6), and not a perf event each. */
bool links__are_multi(void);
/* Call this on each program before it is loaded. */
void links__prepare(struct bpf_program *program);
/* Returns 0 or a negative errno. The file need not be mapped yet. */
int links__attach(struct links *links, const struct bpf_program *program,
		  const struct process *process, const struct probe_set *set);
/*
 * A fork inherits the breakpoints. Under uprobe_multi it then traps on them, uncounted, until any
 * link on them is closed. So this adds to `flush` a link that does nothing on each set of
 * breakpoints in `links`. Closing those clears the forks, and leaves the traced process as it is.
 */
void links__open_flush(const struct links *links, struct links *flush);
/* Moves the links of `other` over, to be closed with these and before them. */
void links__take(struct links *links, struct links *other);
/* Takes about a second at most. Classic links that are left by then go in the background. */
void links__close(struct links *links);
