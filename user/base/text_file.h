/* Text files as editors and shells save them: UTF-8, or UTF-16 with a byte order mark. */
#pragma once

#include <stdio.h>

/*
 * All of it as UTF-8, without the mark, and then a NUL that `size` does not count. To be freed. On
 * failure, returns NULL and sets errno: EFBIG if the file has more than `limit` bytes, and EILSEQ
 * if it is UTF-16 that cannot be converted.
 */
char *text_file__read(FILE *file, size_t limit, size_t *size);
/* Like strerror(), for those failures. */
const char *text_file__cause(int number);
