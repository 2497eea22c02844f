/* Prints the profiler's table of CUDA's entry points, as JSON. */
#include <stdio.h>

#include "runtimes/cuda/entry_points.h"

int main(void)
{
	static const char *const values[CUDA_VALUES] = {
		"stream", "subject", "size", "height", "depth", "kind", "from", "to",
	};

	for (const struct cuda_entry *entry = cuda_entries; entry->name; entry++) {
		printf("%s\"%s\": {\"enqueues\": %d", entry == cuda_entries ? "{" : ",",
		       entry->name, gpu_verb__enqueues(entry->verb));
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
