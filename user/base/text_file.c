#include "base/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

static char *read_all(FILE *file, size_t limit, size_t *size)
{
	char chunk[65536], *bytes = NULL;
	size_t total = 0, got;
	struct stat status;
	FILE *copy;
	int cause;

	if (!fstat(fileno(file), &status) && (size_t)status.st_size > limit) {
		errno = EFBIG;
		return NULL;
	}
	copy = open_memstream(&bytes, size);
	if (!copy)
		return NULL;
	while ((got = fread(chunk, 1, sizeof(chunk), file)) && (total += got) <= limit)
		fwrite(chunk, 1, got, copy);
	cause = ferror(file) ? errno : total > limit ? EFBIG : 0;
	if (!fclose(copy) && !cause && *size == total)
		return bytes;
	free(bytes);
	errno = cause ?: ENOMEM;
	return NULL;
}

static uint32_t unit_at(const unsigned char *bytes, size_t size, size_t at)
{
	const bool big_endian = bytes[0] == 0xfe;

	return at + 1 < size ? bytes[at + big_endian] | bytes[at + !big_endian] << 8 : 0;
}

/*
 * PowerShell and Notepad save text that way. iconv() would load a module of the host's, which a
 * static build cannot count on. A lone surrogate makes invalid UTF-8.
 */
static char *convert_from_utf16(const unsigned char *bytes, size_t *size)
{
	char *converted = malloc(2 * *size + 1), *out = converted;

	if (!converted)
		return NULL;
	for (size_t at = 2; at + 1 < *size; at += 2) {
		uint32_t code_point = unit_at(bytes, *size, at);

		if ((code_point & 0xfc00) == 0xd800 &&
		    (unit_at(bytes, *size, at + 2) & 0xfc00) == 0xdc00)
			code_point = 0x10000 + ((code_point & 0x3ff) << 10) +
				     (unit_at(bytes, *size, at += 2) & 0x3ff);
		out += text__encode(out, code_point);
	}
	*out = '\0';
	*size = out - converted;
	return converted;
}

char *text_file__read(FILE *file, size_t limit, size_t *size)
{
	char *text = read_all(file, limit, size), *bytes = text;

	if (text && (text__begins(text, "\xff\xfe") || text__begins(text, "\xfe\xff"))) {
		text = convert_from_utf16((unsigned char *)bytes, size);
		free(bytes);
	}
	if (text && text__begins(text, UTF8_MARK)) {
		*size -= strlen(UTF8_MARK);
		memmove(text, text + strlen(UTF8_MARK), *size + 1);
	}
	return text;
}
