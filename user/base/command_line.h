/*
 * A command line without its secrets. The program, its script or module and the names of its
 * options stay, and everything else becomes "...":
 *
 *	python -u serve.py --hf-token hf_abc --api-key=xyz -pword s3://bucket/model
 *	python -u serve.py --hf-token ... --api-key=... -p...
 */
#pragma once

#include <stddef.h>

#define COMMAND_LINE_BYTES_MAX 16384 /* the rest of a longer one is ignored */

/* `arguments` is as in /proc/PID/cmdline: `length` bytes, with a NUL after each argument. */
void command_line__redact(char *out, size_t size, const char *arguments, size_t length);
/* The same for arguments that are joined by spaces. `out` may be `text`. */
void command_line__redact_text(char *out, size_t size, const char *text);
