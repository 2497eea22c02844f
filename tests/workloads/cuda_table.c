/* Prints the profiler's table of CUDA's entry points, as JSON. */
#include <stdio.h>

#include "runtimes/cuda/entry_points.h"

int main(void)
{
	static const char *const values[CUDA_VALUES] = {
		"stream", "subject", "size",   "height", "depth",    "kind", "from",
		"to",	  "count",   "result", "name",	 "function", "grid", "block",
	};

	for (const struct cuda_entry *entry = cuda_entries; entry->name; entry++) {
		printf("%s\"%s\": {\"enqueues\": %d, \"stride\": %d",
		       entry == cuda_entries ? "{" : ",", entry->name,
		       gpu_verb__enqueues(entry->verb), entry->stride);
		for (int i = 0; i < CUDA_VALUES; i++) {
			const struct cuda_source *source = &entry->sources[i];

			if (source->word)
				printf(", \"%s\": [%d, %d]", values[i], source->word,
				       source->indirect ? source->offset : -1);
		}
		printf("}");
	}
	puts("}");
	return 0;
}
