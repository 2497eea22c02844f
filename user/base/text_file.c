#include "base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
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

/* PowerShell and Notepad save text as UTF-16. Returns NULL, with errno, on failure. */
static char *convert_from_utf16(char *bytes, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t left = *size, room = 2 * *size;
	char *text, *end;

	if ((intptr_t)converter == -1) {
		errno = EILSEQ;
		return NULL;
	}
	end = text = calloc(1, room + 1);
	if (text && iconv(converter, &bytes, &left, &end, &room) != (size_t)-1) {
		*size = end - text;
	} else {
		errno = text ? EILSEQ : ENOMEM;
		free(text);
		text = NULL;
	}
	iconv_close(converter);
	return text;
}

char *text_file__read(FILE *file, size_t limit, size_t *size)
{
	char *text = read_all(file, limit, size), *bytes = text;

	if (text && (text__begins(text, "\xff\xfe") || text__begins(text, "\xfe\xff"))) {
		text = convert_from_utf16(bytes, size);
		free(bytes);
	}
	if (text && text__begins(text, UTF8_MARK)) {
		*size -= strlen(UTF8_MARK);
		memmove(text, text + strlen(UTF8_MARK), *size + 1);
	}
	return text;
}

const char *text_file__cause(int number)
{
	if (number == EILSEQ)
		return "its UTF-16 is broken, or glibc's converter is not installed, so save it as UTF-8";
	return strerror(number);
}

bool text_file__first_line(const char *path, char *out, int size)
{
	SCOPED_FILE file = fopen(path, "re");
	const bool found = file && fgets(out, size, file);

	if (found)
		out[strcspn(out, "\n")] = '\0';
	return found;
}
