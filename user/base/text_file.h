/* Reading text files. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/*
 * Reads a file as editors and shells save it: UTF-8, or UTF-16 with a byte order mark. Returns
 * UTF-8 without the mark, and then a NUL that `size` does not count; the caller frees it. On
 * failure, returns NULL and sets errno: EFBIG over `limit` bytes, EILSEQ for UTF-16 that cannot be
 * converted.
 */
char *text_file__read(FILE *file, size_t limit, size_t *size);
/* Like strerror(), for those failures. */
const char *text_file__cause(int number);
/* For the files of /proc and /sys. Drops the newline. Leaves `out` alone on failure. */
bool text_file__first_line(const char *path, char *out, int size);
