/* The symbols that an ELF file defines, streamed in constant memory, and their C++ names. */
#pragma once

#include "target/binary.h"

#define SYMBOL_NAME_MAX 4096

struct symbol {
	const char *name; /* without its version */
	uint64_t address;
	uint64_t size;
	unsigned char type; /* STT_FUNC, STT_OBJECT, STT_GNU_IFUNC */
};

enum symbol_scope {
	SYMBOLS_EXPORTED,
	SYMBOLS_ALL,
};

/* Visits each symbol, some more than once. Those with names over SYMBOL_NAME_MAX are left out. */
void symbols__for_each(const struct binary *binary, enum symbol_scope scope,
		       void (*visit)(const struct symbol *symbol, void *context), void *context);

/* Writes ns::function, or with `parameters` ns::function(int). False if it is not a C++ name. */
bool symbols__demangle(const char *name, bool parameters, char *out, size_t size);
