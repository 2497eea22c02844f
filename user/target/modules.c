#include "target/modules.h"

#include <errno.h>
#include <string.h>

#include "target/maps.h"

struct mapped_code {
	struct mapping mapping; /* owns its path */
	bool announced;
	bool tried;
};

struct scan {
	const struct modules *before;
	struct mapped_codes mapped;
};

static int by_start(const void *start, const void *code)
{
	return COMPARE(*(const uint64_t *)start, ((const struct mapped_code *)code)->mapping.start);
}

static const struct mapped_code *find(const struct modules *modules, uint64_t start, uint64_t inode)
{
	const struct mapped_code *code =
		modules->mapped.count ? bsearch(&start, modules->mapped.items,
						modules->mapped.count, sizeof(*code), by_start)
				      : NULL;

	return code && code->mapping.inode == inode ? code : NULL;
}

static void record(const struct mapping *mapping, void *context)
{
	struct scan *scan = context;
	const struct mapped_code *known = find(scan->before, mapping->start, mapping->inode);
	struct mapped_code code = { *mapping, known && known->announced, .tried = known };

	code.mapping.path = strdup(mapping->path);
	if (!code.mapping.path || !array__push(&scan->mapped, code))
		free((char *)code.mapping.path);
}

/* Returns whether the file is new. */
static bool remember(struct modules *modules, const struct binary *binary)
{
	array__for_each(file, &modules->files) {
		if (binary__same_file(file, &binary->status))
			return false;
	}
	return array__push(&modules->files, binary->status);
}

static void announce(struct modules *modules, struct mapped_code *code)
{
	const struct mapping *mapping = &code->mapping;
	const int fd = mapping__open(mapping, modules->process), cause = errno;
	struct module module = { .binary = binary__open(fd, mapping->path),
				 .start = mapping->start };

	/* While the loader is at work a mapping may change under us; the next scan will see it. */
	if (fd < 0 && code->tried && !modules->unopened && cause != ENOENT)
		modules->unopened = mapping->path;
	code->announced = fd >= 0;
	if (module.binary &&
	    binary__bias(module.binary, mapping->start, mapping->offset, &module.bias)) {
		module.new_file = remember(modules, module.binary);
		modules->announce(&module, modules->context);
	}
	binary__put(module.binary);
}

static void forget_mappings(struct modules *modules)
{
	array__for_each(code, &modules->mapped)
		free((char *)code->mapping.path);
	array__free(&modules->mapped);
}

int modules__scan(struct modules *modules)
{
	struct scan scan = { .before = modules };

	if (maps__for_each(modules->process, record, &scan))
		return -1;
	forget_mappings(modules);
	modules->mapped = scan.mapped;
	modules->unopened = NULL;
	array__for_each(code, &modules->mapped) {
		if (!code->announced)
			announce(modules, code);
	}
	return 0;
}

void modules__expect(struct modules *modules, struct binary *binary)
{
	if (remember(modules, binary))
		modules->announce(&(struct module){ binary, .new_file = true }, modules->context);
}

bool modules__is_mapped(const struct modules *modules, const struct module *module)
{
	return find(modules, module->start, module->binary->status.st_ino);
}

bool modules__has_name(const struct modules *modules, bool (*is_wanted)(const char *name))
{
	array__for_each(code, &modules->mapped) {
		if (is_wanted(basename(code->mapping.path)))
			return true;
	}
	return false;
}

void modules__free(struct modules *modules)
{
	forget_mappings(modules);
	array__free(&modules->files);
}
