/*
 * Reads an entry's guards as the tree that Dynamo evaluates. The tree is C++, from guards.cpp in
 * PyTorch. Each node is a manager for one value, such as L['self'].weight, with leaf guards that
 * check that value and accessors that lead to the managers of its attributes and items.
 *
 * No header declares those classes, and their members move from release to release. So members are
 * found by what they point to, and each object is checked by the class name in its RTTI. A layout
 * that we do not know gives no tree, instead of a wrong one.
 */
#include "inspect/inspector.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define DEPTH_MAX 128
#define MEMBER_WORDS_MAX 128
#define CLASS_NAME_MAX 128
#define LEAF_WORDS 4 /* the list of a leaf's checks is among its first words */
#define COMMENT "  # "

struct vector {
	uint64_t begin, end, capacity;
};

/* How each manager begins. */
struct manager {
	uint64_t vtable, fail_count, root;
	uint64_t source, source_length, source_buffer[2]; /* a std::string */
};

/* In the unordered_map of a DictGuardManager. Either manager may be 0. */
struct dict_node {
	uint64_t next, index, key_manager, value_manager;
};

struct tree {
	struct inspector *inspector;
	struct process *process;
	uint64_t root;
	/* Where a manager has its vectors, of shared_ptr and of unique_ptr. 0 if the root's is
	 * empty. */
	uint64_t leaves_offset, accessors_offset;
	struct map classes; /* names, by vtable */
	struct map seen;    /* managers and leaves; a leaf about several values is under each */
	bool is_broken;
};

/* The last part of a mangled name, such as N5torch6dynamo12_GLOBAL__N_18ID_MATCHE. */
static void read_class_name(struct process *process, uint64_t vtable, char out[CLASS_NAME_MAX])
{
	const uint64_t name = process__word(process, process__word(process, vtable - WORD) + WORD);
	char mangled[CLASS_NAME_MAX] = "", *at = mangled;

	if (!process__read(process, name, mangled, sizeof(mangled) - 1))
		return;
	for (at += strspn(at, "*N"); isdigit((unsigned char)*at);) {
		const size_t length = strtoul(at, &at, 10);

		if (length > strlen(at))
			break;
		snprintf(out, CLASS_NAME_MAX, "%.*s", (int)length, at);
		at += length;
	}
}

/* Empty if there is no C++ object at the address. */
static const char *class_of(struct tree *tree, uint64_t object)
{
	const uint64_t vtable = object ? process__word(tree->process, object) : 0;
	char *name = map__get_id(&tree->classes, vtable);

	if (!name && vtable && (name = map__add_id(&tree->classes, vtable, CLASS_NAME_MAX)))
		read_class_name(tree->process, vtable, name);
	return name ?: "";
}

static bool is_manager(struct tree *tree, uint64_t object)
{
	return text__ends(class_of(tree, object), "GuardManager");
}

static bool is_new(struct tree *tree, uint64_t object)
{
	return inspector__may_go_on(tree->inspector) && !map__get_id(&tree->seen, object) &&
	       map__put_id(&tree->seen, object, tree);
}

static bool read_vector(struct tree *tree, uint64_t address, size_t item_size,
			struct vector *vector)
{
	return process__read(tree->process, address, vector, sizeof(*vector)) &&
	       vector->end <= vector->capacity && !((vector->end - vector->begin) % item_size) &&
	       (vector->end - vector->begin) / item_size <= PY_ITEMS_MAX;
}

/* Empty without an `offset`. */
static struct vector vector_at(struct tree *tree, uint64_t manager, uint64_t offset,
			       size_t item_size)
{
	struct vector vector = { 0 };

	if (offset && !read_vector(tree, manager + offset, item_size, &vector))
		tree->is_broken = true;
	return vector;
}

/* The first object that a vector of pointers leads to; or 0 if there is no such vector there. */
static uint64_t first_item(struct tree *tree, uint64_t member, size_t item_size)
{
	struct vector vector;

	if (!read_vector(tree, member, item_size, &vector) || vector.begin == vector.end)
		return 0;
	return process__word(tree->process, vector.begin);
}

static json_t *trimmed(const char *start, const char *end)
{
	while (end > start && end[-1] == ' ')
		end--;
	return end > start ? json_stringn(start, end - start) : NULL;
}

/* Dynamo writes "CHECK  # CODE  # FILE:LINE in FUNCTION", with or without the comments. */
static json_t *describe_check(struct tree *tree, const char *kind, const char *text)
{
	const char *end = text + strlen(text), *first = strstr(text, COMMENT), *last = first, *next;
	const size_t mark = strlen(COMMENT);

	while (last && (next = strstr(last + mark - 1, COMMENT)))
		last = next;
	return json_pack("{s:o?, s:o?, s:o?, s:o?}", "kind",
			 inspector__lines(tree->inspector, kind), "check",
			 trimmed(text, first ?: end), "code",
			 first != last ? trimmed(first + mark, last) : NULL, "place",
			 last ? trimmed(last + mark, end) : NULL);
}

/* A leaf's Python list of the checks that it makes, or 0 if it is no leaf. */
static uint64_t find_checks(struct tree *tree, uint64_t leaf)
{
	const struct py_runtime *py = tree->inspector->py;

	for (size_t i = 1; i < LEAF_WORDS && *class_of(tree, leaf); i++) {
		const uint64_t member = process__word(tree->process, leaf + i * WORD);

		if (py__has_type(py, member, "list"))
			return member;
	}
	return 0;
}

static void add_leaf(struct tree *tree, uint64_t leaf, json_t *guards)
{
	const uint64_t list = find_checks(tree, leaf);
	struct py_objects checks = py_sequence__items(tree->inspector->py, list);

	tree->is_broken |= !list;
	array__for_each(check, &checks) {
		json_t *text = inspector__without_values(tree->inspector, *check);

		if (json_is_string(text))
			json__add(guards, describe_check(tree, class_of(tree, leaf),
							 json_string_value(text)));
		json_decref(text);
	}
	array__free(&checks);
}

static void add_leaves(struct tree *tree, uint64_t manager, uint64_t offset, json_t *guards)
{
	const struct vector leaves = vector_at(tree, manager, offset, 2 * WORD);

	for (uint64_t at = leaves.begin; at < leaves.end && !tree->is_broken; at += 2 * WORD) {
		const uint64_t leaf = process__word(tree->process, at);

		if (is_new(tree, leaf))
			add_leaf(tree, leaf, guards);
	}
}

/* The offset of the first member beyond `after` that passes the test, or 0. */
static uint64_t find_member(struct tree *tree, uint64_t manager, uint64_t after,
			    bool (*test)(struct tree *tree, uint64_t member))
{
	for (uint64_t offset = MAX(after + WORD, sizeof(struct manager));
	     offset < MEMBER_WORDS_MAX * WORD && !is_manager(tree, manager + offset);
	     offset += WORD) {
		if (test(tree, manager + offset))
			return offset;
	}
	return 0;
}

static bool has_leaves(struct tree *tree, uint64_t member)
{
	return find_checks(tree, first_item(tree, member, 2 * WORD));
}

static bool has_accessors(struct tree *tree, uint64_t member)
{
	return text__ends(class_of(tree, first_item(tree, member, WORD)), "Accessor");
}

/* The root has a second vector of leaves, about symbolic sizes, which it checks last. */
static bool has_epilogue(struct tree *tree, uint64_t member)
{
	return !strcmp(class_of(tree, first_item(tree, member, 2 * WORD)), "LAMBDA_GUARD");
}

static bool read_dict_node(struct tree *tree, uint64_t address, struct dict_node *node)
{
	return address && process__read(tree->process, address, node, sizeof(*node)) &&
	       is_manager(tree, node->key_manager ?: node->value_manager);
}

/* In an unordered_map, the first node is followed by the count of nodes, and the load factor. */
static bool is_first_dict_node(struct tree *tree, uint64_t member)
{
	struct {
		uint64_t first, count;
		float max_load_factor;
	} map;

	return process__read(tree->process, member, &map, sizeof(map)) && map.count &&
	       map.max_load_factor == 1.0F &&
	       read_dict_node(tree, map.first, &(struct dict_node){ 0 });
}

static int by_index(const void *first, const void *second)
{
	const struct dict_node *a = first, *b = second;

	return COMPARE(a->index, b->index);
}

static json_t *read_source(struct tree *tree, const struct manager *manager)
{
	char *source = manager->source_length < PY_ITEMS_MAX ? calloc(1, manager->source_length + 1)
							     : NULL;
	json_t *json = NULL;

	if (source && process__read(tree->process, manager->source, source, manager->source_length))
		json = inspector__hide_values(tree->inspector, source);
	free(source);
	return json;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than DEPTH_MAX */

static json_t *describe_manager(struct tree *tree, uint64_t address, int depth);

static void add_dict_items(struct tree *tree, uint64_t manager, int depth, json_t *children)
{
	const uint64_t offset =
		find_member(tree, manager, tree->accessors_offset, is_first_dict_node);
	uint64_t next = offset ? process__word(tree->process, manager + offset) : 0;
	ARRAY(struct dict_node) nodes = { 0 };
	struct dict_node node, *slot;

	for (; read_dict_node(tree, next, &node) && is_new(tree, next); next = node.next) {
		if ((slot = array__add(&nodes)))
			*slot = node;
	}
	array__sort(&nodes, by_index);
	array__for_each(each, &nodes) {
		json__add(children, describe_manager(tree, each->key_manager, depth));
		json__add(children, describe_manager(tree, each->value_manager, depth));
	}
	array__free(&nodes);
}

static json_t *describe_manager(struct tree *tree, uint64_t address, int depth)
{
	json_t *guards, *children;
	struct manager manager;
	struct vector accessors;

	if (!address || tree->is_broken || !is_new(tree, address))
		return NULL;
	tree->is_broken = depth == DEPTH_MAX || !is_manager(tree, address) ||
			  !process__read(tree->process, address, &manager, sizeof(manager)) ||
			  manager.root != tree->root;
	if (tree->is_broken)
		return NULL;
	guards = json_array();
	children = json_array();
	add_leaves(tree, address, tree->leaves_offset, guards);
	if (!depth)
		add_leaves(tree, address,
			   find_member(tree, address, tree->leaves_offset + 2 * WORD, has_epilogue),
			   guards);
	if (text__begins(class_of(tree, address), "Dict"))
		add_dict_items(tree, address, depth + 1, children);
	accessors = vector_at(tree, address, tree->accessors_offset, WORD);
	for (uint64_t at = accessors.begin; at < accessors.end; at += WORD) {
		const uint64_t accessor = process__word(tree->process, at);

		if (tree->is_broken || !inspector__may_go_on(tree->inspector))
			break;
		/* Its manager is its first member. */
		json__add(children,
			  describe_manager(tree, process__word(tree->process, accessor + WORD),
					   depth + 1));
	}
	return json_pack("{s:o?, s:o?, s:o?}", "value", read_source(tree, &manager), "guards",
			 guards, "children", children);
}

/* NOLINTEND(misc-no-recursion) */

json_t *guard_tree__describe(struct inspector *inspector, uint64_t guard_manager)
{
	const struct py_runtime *py = inspector->py;
	/* An object of pybind11's has the address of its C++ object right after its head. */
	const uint64_t root = py__field(py, py_object__value(py, guard_manager, "root"),
					py->layout->probe.object_size);
	struct tree tree = { inspector, py->process, root };
	json_t *json;

	tree.leaves_offset = find_member(&tree, root, 0, has_leaves);
	tree.accessors_offset = find_member(&tree, root, 0, has_accessors);
	json = tree.leaves_offset ? describe_manager(&tree, root, 0) : NULL;
	map__clear(&tree.classes, free);
	map__clear(&tree.seen, NULL);
	if (!tree.is_broken)
		return json;
	json_decref(json);
	return NULL;
}
