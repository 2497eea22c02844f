#include "report/flame.h"

#include "base/numbers.h"
#include "base/text.h"
#include "report/module_tree.h"

#define COMPONENT_PREFIX "component/"
#define FIT_TOLERANCE 1.02	/* a module and its stage are timed by different probes */
#define LEFT_OUT (SIZE_MAX - 1) /* in place of a frame's index */
#define NO_BRANCH SIZE_MAX
#define SEVERAL_BRANCHES (SIZE_MAX - 1)

/* What is known of each branch of the call tree. */
struct host {
	size_t frame;
	bool has_callees; /* other than CUDA's calls */
	uint64_t modules_ns;
};

struct builder {
	struct flame *flame;
	const struct execprof_snapshot *snapshot;
	bool settled; /* the graphs are of settled time */
	struct host *hosts;
	struct map branches;  /* the branch of each row, and of each component's attribute */
	size_t other_modules; /* the root of those that go under no branch */
};

/* Returns the frame's index, or LEFT_OUT. */
static size_t add_frame(struct flame *flame, struct flame_frame frame)
{
	struct flame_frame *slot;

	if (frame.parent == LEFT_OUT)
		return LEFT_OUT;
	if (frame.parent != FLAME_NO_PARENT) {
		frame.depth = flame->frames.items[frame.parent].depth + 1;
		frame.is_estimate = flame->frames.items[frame.parent].is_estimate;
	}
	if (frame.depth >= FLAME_DEPTH_MAX)
		return LEFT_OUT;
	slot = array__add(&flame->frames);
	flame->incomplete |= !slot;
	if (!slot)
		return LEFT_OUT;
	*slot = frame;
	return flame->frames.count - 1;
}

static size_t add_root(struct flame *flame, const char *name, bool is_estimate)
{
	return add_frame(flame,
			 (struct flame_frame){ name, FLAME_NO_PARENT, .is_estimate = is_estimate });
}

/* The time that calls were seen to run, which is also what their share is made of. */
static uint64_t seen_ns(uint64_t total_ns, uint64_t open_ns, uint64_t earlier_ns,
			uint64_t suspended_ns)
{
	add_to(&total_ns, open_ns);
	return since(suspended_ns, since(earlier_ns, total_ns));
}

static uint64_t branch_ns(const struct builder *builder, const struct branch *branch)
{
	const uint64_t ns =
		builder->settled && branch->settled ? branch->settled_ns : branch->total_ns;

	return seen_ns(ns, branch->open_ns, branch->earlier_ns, branch->suspended_ns);
}

static uint64_t module_ns(const struct builder *builder, const struct snapshot_row *entry)
{
	const uint64_t ns = builder->settled ? row__settled_ns(&entry->row) : entry->row.total_ns;

	return seen_ns(ns, entry->row.open_ns, entry->earlier_ns, entry->row.suspended_ns);
}

/* --- The call tree --- */

/*
 * The key of the branches that can have run a module. In a pipeline, that is the module's first
 * name: the modules vae.* are run by component/vae, component/vae.decode and their like.
 */
struct branch_key {
	const char *pipeline;
	char name[SNAPSHOT_TEXT_MAX];
};

/* Returns the key's size. */
static size_t make_key(struct branch_key *key, const char *path, const char *pipeline)
{
	const size_t length = pipeline ? strcspn(path, ".") : strlen(path);

	key->pipeline = pipeline;
	snprintf(key->name, sizeof(key->name), "%.*s", (int)length, path);
	return offsetof(struct branch_key, name) + strlen(key->name);
}

static size_t branch_of(const struct builder *builder, const struct execprof_row *module)
{
	struct branch_key key;
	const size_t size = make_key(&key, module->name, module->pipeline);
	const size_t *index = map__get(&builder->branches, &key, size);

	return index ? *index : NO_BRANCH;
}

static void index_branch(struct builder *builder, struct row_name row, size_t branch)
{
	const bool is_component =
		row.table == EXECPROF_COMPONENTS && text__begins(row.name, COMPONENT_PREFIX);
	struct branch_key key;
	size_t size, *index;

	if (!is_component && row.table != EXECPROF_MODULES)
		return;
	size = make_key(&key, is_component ? row.name + strlen(COMPONENT_PREFIX) : row.name,
			row.pipeline);
	index = map__get(&builder->branches, &key, size);
	if (index)
		*index = SEVERAL_BRANCHES;
	else if ((index = map__add(&builder->branches, &key, size, sizeof(*index))))
		*index = branch;
	builder->flame->incomplete |= !index;
}

/* Adds either the branches of CUDA's calls or all others. */
static void add_branches(struct builder *builder, size_t root, bool cuda)
{
	array__for_each(branch, &builder->snapshot->tree) {
		const size_t index = branch - builder->snapshot->tree.items;
		struct host *caller = branch->nested ? &builder->hosts[branch->parent] : NULL;

		if ((branch->row.table == EXECPROF_CUDA) != cuda || (caller && caller->modules_ns))
			continue;
		builder->hosts[index].frame = add_frame(
			builder->flame,
			(struct flame_frame){ branch->row.name, caller ? caller->frame : root,
					      branch_ns(builder, branch), branch->calls,
					      snapshot__find(builder->snapshot, branch->row) });
		if (cuda || !branch_ns(builder, branch))
			continue;
		index_branch(builder, branch->row, index);
		if (caller)
			caller->has_callees = true;
	}
}

/* --- Modules --- */

/* A module that was also called from outside all others has a branch, and is a model by itself. */
static bool is_model(const struct builder *builder, const struct module_node *node)
{
	const struct execprof_row *row = &node->entry->row;

	return !node->parent || (!row->pipeline && branch_of(builder, row) != NO_BRANCH);
}

static size_t add_module(struct builder *builder, const struct snapshot_row *entry, size_t parent)
{
	return add_frame(builder->flame,
			 (struct flame_frame){ entry->row.name, parent, module_ns(builder, entry),
					       entry->row.calls, entry });
}

/* Whether the branch and the module are the same calls, as with component/unet and unet. */
static bool is_same(const struct branch *branch, const struct snapshot_row *entry)
{
	return branch->row.table == EXECPROF_MODULES ||
	       !strcmp(branch->row.name + strlen(COMPONENT_PREFIX), entry->row.name);
}

/* Returns the frame that the model's modules go under. */
static size_t add_model(struct builder *builder, const struct module_node *node)
{
	const struct snapshot_row *entry = node->entry;
	const size_t index = branch_of(builder, &entry->row);
	const struct branch *branch;
	struct host *host;
	uint64_t ns = module_ns(builder, entry);

	if (index >= SEVERAL_BRANCHES)
		return add_module(builder, entry, builder->other_modules);
	branch = &builder->snapshot->tree.items[index];
	host = &builder->hosts[index];
	if (is_same(branch, entry) && !node->first_child)
		return LEFT_OUT;
	add_to(&ns, host->modules_ns);
	if (host->has_callees || (double)ns > FIT_TOLERANCE * (double)branch_ns(builder, branch))
		return add_module(builder, entry, builder->other_modules);
	host->modules_ns = ns;
	return is_same(branch, entry) ? host->frame : add_module(builder, entry, host->frame);
}

static void add_modules(struct builder *builder)
{
	struct module_tree tree;

	builder->other_modules = add_root(
		builder->flame, builder->settled ? "settled modules" : "modules", builder->settled);
	builder->flame->incomplete |= !module_tree__build(
		&tree, builder->snapshot, &(struct module_choice){ .longest = SIZE_MAX });
	for (struct module_node *node = tree.first; node; node = module_node__next(node)) {
		if (is_model(builder, node))
			node->grid_row = add_model(builder, node);
		else
			node->grid_row = add_module(builder, node->entry, node->parent->grid_row);
	}
	free(tree.nodes);
}

static void add_calls(struct flame *flame, const struct execprof_snapshot *snapshot, bool settled)
{
	struct builder builder = { flame, snapshot, settled,
				   calloc(snapshot->tree.count + 1, sizeof(*builder.hosts)) };
	const size_t root = add_root(flame, settled ? "settled calls" : "traced calls", settled);

	flame->incomplete |= !builder.hosts;
	if (!builder.hosts)
		return;
	for (size_t i = 0; i < snapshot->tree.count; i++)
		builder.hosts[i].frame = LEFT_OUT;
	add_branches(&builder, root, false);
	add_modules(&builder);
	if (!settled) /* there, a wait counts for the call that caused the work */
		add_branches(&builder, root, true);
	map__clear(&builder.branches, free);
	free(builder.hosts);
}

/* --- Samples --- */

/* A sampled frame, and the part of its time that is neither its own nor a listed callee's. */
struct remainder {
	size_t frame;
	uint64_t ns;
};

static void add_samples(struct flame *flame, const struct execprof_snapshot *snapshot)
{
	const size_t count = snapshot->stacks.count;
	struct remainder *rest = calloc(count + 1, sizeof(*rest)); /* the root's comes last */

	flame->incomplete |= !rest;
	if (!rest)
		return;
	rest[count] = (struct remainder){ add_root(flame, "sampled stacks", true),
					  count ? snapshot->overview.sampled_ns : 0 };
	for (size_t i = 0; i < count; i++) {
		const struct stack_frame *sample = &snapshot->stacks.items[i];
		struct remainder *caller = &rest[sample->nested ? sample->parent : count];

		caller->ns = since(sample->total_ns, caller->ns);
		rest[i].ns = since(sample->self_ns, sample->total_ns);
		rest[i].frame = add_frame(flame, (struct flame_frame){ sample->name, caller->frame,
								       sample->total_ns,
								       .sample = sample });
	}
	for (size_t i = 0; i <= count; i++) {
		if (rest[i].ns)
			add_frame(flame, (struct flame_frame){ "(rare callees)", rest[i].frame,
							       rest[i].ns });
	}
	free(rest);
}

/* --- All graphs --- */

static void add_up(struct flame *flame)
{
	for (size_t i = flame->frames.count; i--;) {
		const struct flame_frame *frame = &flame->frames.items[i];

		if (frame->parent != FLAME_NO_PARENT)
			add_to(&flame->frames.items[frame->parent].children_ns,
			       flame_frame__width(frame));
	}
}

static void drop_empty_frames(struct flame *flame)
{
	size_t *moved = calloc(flame->frames.count + 1, sizeof(*moved)), kept = 0;

	flame->incomplete |= !moved;
	for (size_t i = 0; moved && i < flame->frames.count; i++) {
		struct flame_frame frame = flame->frames.items[i];

		if (!flame_frame__width(&frame))
			continue;
		if (frame.parent != FLAME_NO_PARENT)
			frame.parent = moved[frame.parent];
		moved[i] = kept;
		flame->frames.items[kept++] = frame;
	}
	flame->frames.count = kept;
	free(moved);
}

bool flame__build(struct flame *flame, const struct execprof_snapshot *snapshot)
{
	*flame = (struct flame){ 0 };
	if (snapshot->settled.estimated)
		add_calls(flame, snapshot, true);
	add_calls(flame, snapshot, false);
	add_samples(flame, snapshot);
	add_up(flame);
	drop_empty_frames(flame);
	return !flame->incomplete;
}
