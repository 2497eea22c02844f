/*
 * Our copy of the target's torch.nn.Module instances, which gives each one its path.
 *
 * An event names a module by its address. One that is new, or that may have changed, is stale, and
 * all stale ones are read before the next call is named. Events are handled a little after they
 * happen, so a module that is found dead is kept until they have caught up with that moment.
 *
 * A root goes by its name in a pipeline, or else by its class: Net, then Net#2. A module that two
 * others hold goes by the first path to it, as in named_modules().
 */
#pragma once

#include "collect/stats.h"
#include "pipeline/classes.h"

#define MODULE_TREE_MAX 65536

struct module_class {
	bool is_module;
	bool is_generated; /* by torch.fx, whose callers run `forward` as a plain function */
	bool generates;	   /* it has transformers' generate(), which calls __call__ by name */
	bool is_examined;  /* for the tree's user */
	uint32_t version;
	uint64_t forward; /* its code, or 0 */
	char *file;	  /* of that; NULL if unknown */
	uint32_t line;
	char name[PIPELINE_NAME_MAX];
};

struct module_node {
	uint64_t address;
	uint64_t type;
	struct module_class *class;
	uint64_t parent;  /* 0 for a root */
	uint64_t dead_ns; /* when it was found dead, or 0 */
	bool is_component;

	/* The rest is the tree's own. */
	bool is_stale;
	bool was_read;
	uint32_t holders;
	uint32_t pass;
	uint32_t labelled; /* the tree's `pass` when it got its label */
	struct label *label;
	char *name;  /* in its parent */
	char *given; /* a pipeline's name for it, or the path that it last had; or NULL */
	ARRAY(struct module_child) children;
};

/* Set `py` and `stats`, and zero the rest. */
struct module_tree {
	const struct py_runtime *py;
	struct stats *stats;
	bool late; /* modules may have run before their calls could be seen */

	struct map classes; /* by type */
	struct map nodes;   /* by address */
	struct map roots;   /* the address of the one that has each label */
	ARRAY(uint64_t) stale;
	bool has_changed;
	uint32_t pass;
};

/* The receiver's class if that is a module's, or NULL. It lasts until module_tree__clear(). */
struct module_class *module_tree__class(struct module_tree *tree, const struct receiver *self);
/* Takes note of a module that was found on the heap. */
void module_tree__add(struct module_tree *tree, const struct receiver *self);
/* A module has been given `child` as an attribute, or with 0 has lost one. */
void module_tree__rewire(struct module_tree *tree, const struct receiver *self, uint64_t child);
/* The object at this address may be a new module in the place of an old one. */
void module_tree__suspect(struct module_tree *tree, uint64_t address);
/* A pipeline has this component. Any other object than a module is passed over. */
void module_tree__name(struct module_tree *tree, uint64_t address, const char *name);
/* Reads the stale nodes. `event_ns` is how far the events have been handled. */
void module_tree__refresh(struct module_tree *tree, uint64_t event_ns);

/*
 * The module that was called at that time, within the call of `caller`, which may be 0. NULL if
 * it is no module. Nodes are valid until the next call of this function or the one above.
 */
struct module_node *module_tree__find(struct module_tree *tree, const struct receiver *self,
				      uint64_t caller, uint64_t event_ns);
/* The node as it was last read, or NULL. */
struct module_node *module_tree__at(const struct module_tree *tree, uint64_t address);
/* Whether the node is the module inside what torch.compile returned. The two share a label. */
bool module_node__is_original(const struct module_node *node);
/* The label that has the node's path, or NULL if there is no room. */
struct label *module_tree__label(struct module_tree *tree, struct module_node *node);
void module_tree__clear(struct module_tree *tree);
