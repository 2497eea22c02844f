#include "session/children.h"

#include "base/clock.h"

#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define SEARCH_EVERY_NS NS_PER_S
#define WORKER_FAULTS 100 /* a child that only goes on to call exec takes fewer page faults */
#define UNKNOWN UINT64_MAX

struct search {
	struct children *children;
	uint32_t program;
	pid_t twin;	 /* a child that runs the same program */
	bool has_worker; /* a child that runs it for certain */
	bool has_tool;	 /* a child that runs another */
	uint64_t forks;	 /* a hash of those that have not called exec */
};

/*
 * A child between fork and exec still runs its parent's program. It counts as a worker only if it
 * has done some work, or runs that program at two looks.
 */
static void visit_child(struct process *child, void *context)
{
	struct search *search = context;
	const uint32_t program = process__program(child);
	struct process_usage usage;

	search->children->any = true;
	if (program == search->program) {
		search->twin = search->twin ?: child->pid;
		search->has_worker |=
			child->pid == search->children->twin ||
			(process__usage(child, &usage) && usage.page_faults >= WORKER_FAULTS);
	} else if (program) {
		search->has_tool = true;
	}
	if (!process__has_called_exec(child))
		search->forks = search->forks * 31 + child->pid;
	process__close(child);
}

bool children__look(struct children *children, const struct process *process, struct tracer *tracer,
		    bool has_patterns, uint64_t now_ns)
{
	const bool thorough = since(children->searched_ns, now_ns) >= SEARCH_EVERY_NS;
	struct search search = { children };
	struct process_usage usage;
	bool has_reaped = false;

	if (!process__usage(process, &usage))
		return false;
	/*
	 * A child that came and went between two looks shows only in its parent's count of the page
	 * faults of children. Nothing tells what it ran. It matters if it could have made a named
	 * call; a pipeline takes long enough to be seen.
	 */
	if (children->reaped_faults != UNKNOWN) {
		has_reaped = children->looked_ns && usage.reaped_faults != children->reaped_faults;
		children->reaped_faults = usage.reaped_faults;
		children->any |= has_reaped;
	}
	if (since(children->looked_ns, now_ns) < LOOK_EVERY_NS)
		return has_reaped && has_patterns;
	children->looked_ns = now_ns;
	if (thorough)
		children->searched_ns = now_ns;
	search.program = process__program(process);
	process__for_each_child(process, thorough ? 0 : process->pid, visit_child, &search);
	/* The faults that come in before the next look are the tool's, which does not matter. */
	children->reaped_faults = search.has_tool ? UNKNOWN : usage.reaped_faults;
	children->twin = search.twin ?: children->twin;
	if (search.forks && search.forks != children->swept[thorough] && tracer &&
	    tracer__sweep(tracer))
		children->swept[thorough] = search.forks;
	return search.has_worker || (has_reaped && has_patterns);
}
