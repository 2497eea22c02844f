/* Puts what the GPU model has found into a snapshot: settled times, kernels, groups, notes. */
#pragma once

#include "collect/builder.h"
#include "runtimes/cuda/gpu.h"

void results__copy_usage(const struct device_usage *usage, struct execprof_row *copy);
/* What the row is sorted by. */
uint64_t results__rank(const struct gpu *gpu, const struct settled *settled, const struct row *row);
/* `settled` is the row's over the whole run. `copy` must have its count of calls already. */
void results__copy_settled(const struct gpu *gpu, const struct settled *settled,
			   struct builder *builder, const struct row *row,
			   struct execprof_row *copy);
/* For a snapshot that has its tables and its summary. */
void results__finish(const struct gpu *gpu, struct builder *builder);
