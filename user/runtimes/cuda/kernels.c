#include "runtimes/cuda/kernels.h"

#include <stdlib.h>

#define KERNELS_MAX 8192

struct kernel *kernels__count(struct kernels *kernels, const struct gpu_call *call)
{
	struct kernel_key key = { call->row, call->name };
	struct kernel *kernel = map__get(&kernels->all, &key, sizeof(key));

	if (!kernel && map__count(&kernels->all) >= KERNELS_MAX) {
		key = (struct kernel_key){ 0 };
		kernel = map__get(&kernels->all, &key, sizeof(key));
	}
	kernel = kernel ?: map__add(&kernels->all, &key, sizeof(key), sizeof(*kernel));
	if (!kernel)
		return NULL;
	kernel->key = key;
	kernel->launches++;
	return kernel;
}

void kernels__reset(struct kernels *kernels)
{
	map__for_each(struct kernel, kernel, &kernels->all)
		*kernel = (struct kernel){ kernel->key };
}

void kernels__free(struct kernels *kernels)
{
	map__clear(&kernels->all, free);
}
