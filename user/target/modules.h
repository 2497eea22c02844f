/* The ELF files of a process, each announced as it turns up. */
#pragma once

#include "target/binary.h"
#include "target/file_cache.h"
#include "target/process.h"

struct module {
	struct binary *binary;
	bool new_file; /* not announced before, at any address */
	/* Both are 0 for a file that is only expected. */
	uint64_t start;
	uint64_t bias;
};

struct modules {
	const struct process *process;
	void (*announce)(const struct module *module, void *context);
	void *context;
	struct file_cache *cache; /* for those who are told of a file; may be NULL */

	NAMED_ARRAY(mapped_codes, struct mapped_code) mapped;
	ARRAY(struct stat) files;
	const char *unopened; /* the path of a mapped file that we cannot open, or NULL */
};

/* Announces the mappings that are new since the last scan. Returns -1, with errno, on failure. */
int modules__scan(struct modules *modules);
/* Announces a file that the process is expected to map. */
void modules__expect(struct modules *modules, struct binary *binary);
/* Whether the last scan found this module where it was announced. */
bool modules__is_mapped(const struct modules *modules, const struct module *module);
/* Whether the last scan found a file with such a name, even if it has yet to be announced. */
bool modules__has_name(const struct modules *modules, bool (*is_wanted)(const char *name));
void modules__free(struct modules *modules);
