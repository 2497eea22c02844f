#include "target/environment.h"

#include <string.h>

#include "target/symbols.h"

#define ENTRIES_MAX 4096
#define ENTRY_MAX 64

static void find_environ(const struct symbol *symbol, void *address)
{
	if (symbol->type == STT_OBJECT &&
	    (!strcmp(symbol->name, "environ") || !strcmp(symbol->name, "__environ")))
		*(uint64_t *)address = symbol->address;
}

void environment__offer(struct environment *environment, const struct module *module)
{
	const bool is_libc = !strncmp(module->binary->name, "libc.so", strlen("libc.so"));
	uint64_t address = 0;

	if (!module->start ||
	    (is_libc ? environment->in_program : !binary__is_program(module->binary)))
		return;
	symbols__for_each(module->binary, SYMBOLS_EXPORTED, find_environ, &address);
	if (!is_libc)
		environment->in_program = address;
	if (address)
		environment->address = module->bias + address;
}

bool environment__has(const struct environment *environment, struct process *process,
		      const char *entry)
{
	const uint64_t entries = process__word(process, environment->address);
	const size_t length = strnlen(entry, ENTRY_MAX);
	char start[ENTRY_MAX];

	for (size_t i = 0; entries && i < ENTRIES_MAX; i++) {
		const uint64_t text = process__word(process, entries + i * sizeof(text));

		if (!text)
			break;
		if (process__read(process, text, start, length) && !memcmp(start, entry, length))
			return true;
	}
	return false;
}
