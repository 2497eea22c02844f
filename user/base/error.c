#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

int error__format(struct execprof_error *error, bool usage, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text__vformat(error->message, sizeof(error->message), format, args);
	va_end(args);
	error->usage = usage;
	return -1;
}

int error__no_memory(struct execprof_error *error)
{
	return error__set(error, "out of memory; free some, or name fewer functions");
}

int error__no_descriptor(struct execprof_error *error)
{
	return error__set(error, "cannot open a descriptor: %s; raise ulimit -n", strerror(errno));
}
