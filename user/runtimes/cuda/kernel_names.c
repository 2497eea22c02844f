#include "runtimes/cuda/kernel_names.h"

#include <string.h>

#define NAMES_MAX 8192
#define HANDLES_MAX 65536
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$."

/* A handle may come to mean another kernel, once its module has been unloaded. */
static struct kernel_name *bind(struct kernel_names *names, uint64_t handle, const void *key,
				size_t key_size, size_t name_size)
{
	struct kernel_name *name = map__get(&names->all, key, key_size);

	map__take_id(&names->by_handle, handle);
	if (!name && map__count(&names->all) < NAMES_MAX)
		name = map__add(&names->all, key, key_size, sizeof(*name) + name_size);
	if (name && map__count(&names->by_handle) < HANDLES_MAX)
		map__put_id(&names->by_handle, handle, name);
	return name;
}

void kernel_names__note_lookup(struct kernel_names *names, const struct cuda_kernel_event *event)
{
	const size_t size = strnlen(event->name, sizeof(event->name)) + 1;
	struct kernel_name *name;

	if (size == 1 || size > sizeof(event->name) ||
	    event->name[strspn(event->name, NAME_CHARACTERS)])
		return;
	name = bind(names, event->handle, event->name, size, size);
	if (name)
		memcpy(name->name, event->name, size);
}

const struct kernel_name *kernel_names__find(struct kernel_names *names, struct callers *callers,
					     const struct cuda_event *event, uint64_t handle,
					     bool is_graph)
{
	struct kernel_name *name = map__get_id(&names->by_handle, handle);
	const struct caller *launcher;

	if (name || !event->returns[0])
		return name;
	launcher = callers__find_native(callers, event);
	/* The key begins with a 0, as no name does. */
	name = bind(names, handle, (uintptr_t[]){ 0, is_graph, (uintptr_t)launcher },
		    3 * sizeof(uintptr_t), 1);
	if (name) {
		name->launcher = launcher;
		name->is_graph = is_graph;
	}
	return name;
}

void kernel_names__free(struct kernel_names *names)
{
	map__clear(&names->by_handle, NULL);
	map__clear(&names->all, free);
}
