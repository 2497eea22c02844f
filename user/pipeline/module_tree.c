#include "pipeline/module_tree.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cpython/lines.h"
#include "runtimes/torch/module.h"

#define CLASSES_MAX 16384
#define DEPTH_MAX 128
#define ROOTS_OF_CLASS_MAX 64 /* roots of one class */

struct module_child {
	uint64_t address;
	char *name;
};

/* --- Reading --- */

static void read_class(const struct py_runtime *py, struct module_class *class,
		       const struct receiver *self)
{
	char file[PY_NAME_MAX];

	free(class->file);
	*class = (struct module_class){ torch_module__is_class(py, self->type),
					.version = self->type_version };
	if (!class->is_module)
		return;
	class->is_generated = py_type__inherits(py, self->type, "GraphModule");
	class->generates = py_object__lookup(py, self->type, "generate");
	class->forward = torch_module__forward(py, self->type);
	if (!py_type__name(py, self->type, class->name, sizeof(class->name)))
		strcpy(class->name, "?");
	if (class->forward && py_code__file(py, class->forward, file, sizeof(file))) {
		class->file = strdup(file);
		class->line = py__int(py, class->forward, py->layout->probe.code_first_line);
	}
}

struct module_class *module_tree__class(struct module_tree *tree, const struct receiver *self)
{
	struct module_class *class = map__get_id(&tree->classes, self->type);
	const bool is_known = class && class->version == self->type_version;

	if (!class && self->type && map__count(&tree->classes) < CLASSES_MAX)
		class = map__add_id(&tree->classes, self->type, sizeof(*class));
	if (!class && self->type)
		stats__note(tree->stats, "modules of classes beyond the first %d have no row",
			    CLASSES_MAX);
	if (class && !is_known) {
		process__begin_caching(tree->py->process);
		read_class(tree->py, class, self);
		process__end_caching(tree->py->process);
	}
	return class && class->is_module ? class : NULL;
}

struct module_node *module_tree__at(const struct module_tree *tree, uint64_t address)
{
	return map__get_id(&tree->nodes, address);
}

static void make_stale(struct module_tree *tree, struct module_node *node)
{
	if (node && !node->is_stale && array__push(&tree->stale, node->address))
		node->is_stale = true;
}

static void forget_given_name(struct module_tree *tree, struct module_node *node)
{
	tree->has_changed |= node->given != NULL;
	free(node->given);
	node->given = NULL;
	node->is_component = false;
}

/* Finds or adds the receiver's node. A new node is stale. NULL for no module, or no room. */
static struct module_node *node_for(struct module_tree *tree, const struct receiver *self)
{
	struct module_node *node = module_tree__at(tree, self->object);
	struct module_class *class;

	if (node && node->type == self->type && node->class->is_module)
		return node;
	class = module_tree__class(tree, self);
	if (!class)
		return NULL;
	if (!node && map__count(&tree->nodes) < MODULE_TREE_MAX)
		node = map__add_id(&tree->nodes, self->object, sizeof(*node));
	if (!node) {
		stats__note(tree->stats, "modules beyond the first %d have no row",
			    MODULE_TREE_MAX);
		return NULL;
	}
	node->address = self->object;
	node->type = self->type;
	node->class = class;
	node->label = NULL;
	forget_given_name(tree, node);
	make_stale(tree, node);
	make_stale(tree, module_tree__at(tree, node->parent));
	return node;
}

static void free_children(struct module_node *node)
{
	array__for_each(child, &node->children)
		free(child->name);
	array__free(&node->children);
}

struct node_reading {
	struct module_tree *tree;
	const struct module_node *before;
	struct module_node after;
};

static bool take_child(const char *name, uint64_t address, void *context)
{
	struct node_reading *reading = context;
	struct module_tree *tree = reading->tree;
	const struct receiver self = receiver__read(tree->py, address);
	const size_t index = reading->after.children.count;
	const struct module_child *old = index < reading->before->children.count
						 ? &reading->before->children.items[index]
						 : NULL;
	struct module_node *node = node_for(tree, &self);

	if (!node ||
	    !array__push(&reading->after.children, (struct module_child){ address, strdup(name) }))
		return true;
	if (!old || old->address != address || text__compare(old->name, name) || node->dead_ns) {
		tree->has_changed = true;
		make_stale(tree, node);
	}
	return true;
}

static void read_node(struct module_tree *tree, struct module_node *node)
{
	struct node_reading reading = { tree, node };

	if (!py__is_alive(tree->py, node->address, node->type)) {
		node->dead_ns = clock__now();
		tree->has_changed |= node->children.count != 0;
		return;
	}
	node->dead_ns = 0;
	node->was_read = true;
	torch_module__for_each_child(tree->py, node->address, take_child, &reading);
	tree->has_changed |= reading.after.children.count != node->children.count;
	free_children(node);
	node->children = reading.after.children;
}

/* --- Linking: finding each one's parent, from the lists of children --- */

static void free_node(void *value)
{
	struct module_node *node = value;

	free_children(node);
	free(node->name);
	free(node->given);
	free(node);
}

/* Frees the nodes that died before `event_ns`, and counts the holders of the others. */
static void count_holders(struct module_tree *tree, uint64_t event_ns)
{
	map__for_each(struct module_node, node, &tree->nodes) {
		node->holders = 0;
		if (node->dead_ns && node->dead_ns < event_ns)
			free_node(map__take_id(&tree->nodes, node->address));
	}
	map__for_each(struct module_node, node, &tree->nodes) {
		array__for_each(child, &node->children) {
			struct module_node *held = module_tree__at(tree, child->address);

			if (held && !node->dead_ns)
				held->holders++;
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static void mark_if_dead(struct module_tree *tree, struct module_node *node, int depth)
{
	if (node->holders || node->dead_ns || depth == DEPTH_MAX ||
	    py__is_alive(tree->py, node->address, node->type))
		return;
	node->dead_ns = clock__now();
	array__for_each(child, &node->children) {
		struct module_node *held = module_tree__at(tree, child->address);

		if (held && held->holders && !--held->holders)
			mark_if_dead(tree, held, depth + 1);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static void link_children(struct module_tree *tree, struct module_node *node, int depth)
{
	node->pass = tree->pass;
	array__for_each(child, &node->children) {
		struct module_node *held = module_tree__at(tree, child->address);

		if (!held || held->pass == tree->pass || held->is_component || !child->name ||
		    depth == DEPTH_MAX)
			continue;
		if (text__compare(held->name, child->name)) {
			free(held->name);
			held->name = strdup(child->name);
		}
		forget_given_name(tree, held);
		held->parent = node->address;
		link_children(tree, held, depth + 1);
	}
}

/* A module that has been taken out of its parent keeps its path. */
static void link_root(struct module_tree *tree, struct module_node *node)
{
	if (node->dead_ns || node->pass == tree->pass)
		return;
	if (node->parent && node->label && !node->given)
		node->given = strdup(node->label->name);
	node->parent = 0;
	link_children(tree, node, 0);
}

/* Components come first, then the modules that nothing holds, and last those that form a cycle. */
static void link_roots(struct module_tree *tree)
{
	tree->pass++;
	map__for_each(struct module_node, node, &tree->nodes)
		mark_if_dead(tree, node, 0);
	for (int round = 0; round < 3; round++) {
		map__for_each(struct module_node, node, &tree->nodes) {
			if (node->is_component || (round == 1 && !node->holders) || round == 2)
				link_root(tree, node);
		}
	}
}

void module_tree__refresh(struct module_tree *tree, uint64_t event_ns)
{
	if (!tree->stale.count && !tree->has_changed)
		return;
	process__begin_caching(tree->py->process);
	/* Reading adds to the list. Each stays stale meanwhile, and so is read once. */
	for (size_t i = 0; i < tree->stale.count; i++)
		read_node(tree, module_tree__at(tree, tree->stale.items[i]));
	array__for_each(address, &tree->stale)
		module_tree__at(tree, *address)->is_stale = false;
	array__free(&tree->stale);
	if (tree->has_changed || map__count(&tree->nodes) == MODULE_TREE_MAX) {
		count_holders(tree, event_ns);
		link_roots(tree);
	}
	tree->has_changed = false;
	process__end_caching(tree->py->process);
}

/* --- News --- */

void module_tree__add(struct module_tree *tree, const struct receiver *self)
{
	node_for(tree, self);
}

void module_tree__rewire(struct module_tree *tree, const struct receiver *self, uint64_t child)
{
	make_stale(tree, node_for(tree, self));
	make_stale(tree, module_tree__at(tree, child));
}

/* A container sets no attribute as it is built, so what holds the module is in doubt too. */
void module_tree__suspect(struct module_tree *tree, uint64_t address)
{
	struct module_node *node = module_tree__at(tree, address);

	if (node && !node->is_component)
		forget_given_name(tree, node);
	for (; node && !node->is_stale; node = module_tree__at(tree, node->parent)) {
		make_stale(tree, node);
		if (!node->is_stale)
			break;
	}
}

void module_tree__name(struct module_tree *tree, uint64_t address, const char *name)
{
	const struct receiver self = receiver__read(tree->py, address);
	struct module_node *node = node_for(tree, &self);

	if (!node || (node->is_component && !text__compare(node->given, name)))
		return;
	free(node->given);
	node->given = strdup(name);
	node->is_component = tree->has_changed = true;
}

/* --- Naming --- */

static void make_all_stale(struct module_tree *tree, struct module_node *top)
{
	size_t next = tree->stale.count;

	for (make_stale(tree, top); next < tree->stale.count; next++) {
		array__for_each(child, &module_tree__at(tree, tree->stale.items[next])->children)
			make_stale(tree, module_tree__at(tree, child->address));
	}
}

struct module_node *module_tree__find(struct module_tree *tree, const struct receiver *self,
				      uint64_t caller, uint64_t event_ns)
{
	struct module_node *node = node_for(tree, self);

	if (!node)
		return NULL;
	if (node->dead_ns && node->dead_ns < event_ns) { /* so this is another */
		node->dead_ns = node->parent = 0;
		node->label = NULL;
		node->was_read = false;
		forget_given_name(tree, node);
		make_stale(tree, node);
	}
	if (tree->stale.count || tree->has_changed) {
		module_tree__refresh(tree, event_ns);
		node = module_tree__at(tree, self->object);
	}
	/* add_module() gives no sign of a new child, so look for it where it is first called. */
	if (node && !node->label && !node->parent && !node->given && !node->dead_ns && caller) {
		make_all_stale(tree, module_tree__at(tree, caller));
		module_tree__refresh(tree, event_ns);
		node = module_tree__at(tree, self->object);
	}
	return node;
}

bool module_node__is_original(const struct module_node *node)
{
	return node->parent && !text__compare(node->name, MODULE_ORIGINAL);
}

static const char *class_name(const struct module_tree *tree, const struct module_node *node)
{
	const struct module_node *child =
		node->children.count ? module_tree__at(tree, node->children.items->address) : NULL;

	return (child && module_node__is_original(child) ? child : node)->class->name;
}

/* Gives the label to this root, unless another live root has it. */
static bool claim(struct module_tree *tree, const struct label *label,
		  const struct module_node *root)
{
	uint64_t *address =
		map__get_id(&tree->roots, (uintptr_t)label)
			?: map__add_id(&tree->roots, (uintptr_t)label, sizeof(*address));
	const struct module_node *holder = address ? module_tree__at(tree, *address) : NULL;

	if (holder && holder != root && holder->label == label && !holder->parent &&
	    !holder->given && py__is_alive(tree->py, holder->address, holder->type))
		return false;
	if (address)
		*address = root->address;
	return true;
}

static struct label *root_label(struct module_tree *tree, const struct module_node *root)
{
	const char *class = class_name(tree, root);
	const uint64_t *holder = map__get_id(&tree->roots, (uintptr_t)root->label);
	struct label *label = NULL;
	char name[PIPELINE_NAME_MAX + 8];

	if (holder && *holder == root->address)
		return root->label;
	for (int number = 1; number <= ROOTS_OF_CLASS_MAX; number++) {
		snprintf(name, sizeof(name), number > 1 ? "%s#%d" : "%s", class, number);
		label = stats__label(tree->stats, LABEL_MODULE, name);
		if (!label || root->dead_ns || claim(tree, label, root))
			return label;
	}
	stats__note(tree->stats, "root modules of one class share a row from the %dth on",
		    ROOTS_OF_CLASS_MAX);
	return label;
}

/* Writes the node's path. False if its parents do not lead to a root. */
static bool spell_path(struct module_tree *tree, struct module_node *node,
		       char path[STATS_NAME_MAX])
{
	const struct module_node *chain[DEPTH_MAX], *parent;
	size_t depth = 0;

	while (!node->given && depth < DEPTH_MAX &&
	       (parent = module_tree__at(tree, node->parent))) {
		chain[depth++] = node;
		node = (struct module_node *)parent;
	}
	if (!node->given)
		node->label = root_label(tree, node);
	if (!node->given && !node->label)
		return false;
	snprintf(path, STATS_NAME_MAX, "%s", node->given ?: node->label->name);
	while (depth--) {
		if (!module_node__is_original(chain[depth]))
			text__append(path, STATS_NAME_MAX, ".%s", chain[depth]->name ?: "?");
	}
	return true;
}

struct label *module_tree__label(struct module_tree *tree, struct module_node *node)
{
	char path[STATS_NAME_MAX];

	if (node->label && node->labelled == tree->pass)
		return node->label;
	node->label =
		spell_path(tree, node, path) ? stats__label(tree->stats, LABEL_MODULE, path) : NULL;
	node->labelled = tree->pass;
	/* If the module was gone before it could be read, only its class is known. */
	if (tree->late || !node->was_read)
		label__mark(node->label, COVERAGE_LATE);
	return node->label;
}

static void free_class(void *class)
{
	free(((struct module_class *)class)->file);
	free(class);
}

void module_tree__clear(struct module_tree *tree)
{
	map__clear(&tree->nodes, free_node);
	map__clear(&tree->classes, free_class);
	map__clear(&tree->roots, free);
	array__free(&tree->stale);
}
