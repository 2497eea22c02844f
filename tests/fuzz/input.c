/* The part of fuzz.h that turns an input into choices. */
#include "fuzz.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define TEXT_END_BELOW 8
#define TEXT_FIRST_WORD 0x80
#define TEXT_REPEAT 0xf8
#define TEXT_VERBATIM 0xfc

void input__fill(struct input *input, void *out, size_t size)
{
	const size_t taken = MIN(size, input->size);

	memset(out, 0, size);
	if (!taken)
		return;
	memcpy(out, input->bytes, taken);
	input->bytes += taken;
	input->size -= taken;
}

uint8_t input__byte(struct input *input)
{
	if (!input->size)
		return 0;
	input->size--;
	return *input->bytes++;
}

size_t input__choice(struct input *input, size_t count)
{
	const size_t low = input__byte(input);

	return (count > 256 ? low | (size_t)input__byte(input) << 8 : low) % count;
}

bool input__rarely(struct input *input, unsigned int one_in)
{
	return input__byte(input) % one_in == 1;
}

uint64_t input__number(struct input *input)
{
	const uint8_t form = input__byte(input);
	uint64_t number;

	if (form < 128)
		return form;
	if (form < 192)
		return (1ULL << form % 64) - input__choice(input, 3);
	if (form < 224)
		return -(uint64_t)(form - 191);
	input__fill(input, &number, sizeof(number));
	return number;
}

/* Returns the new length. `piece` may lie within `out`. */
static size_t append(char *out, size_t size, size_t used, const char *piece, size_t length)
{
	length = MIN(length, size - 1 - used);
	memmove(out + used, piece, length);
	return used + length;
}

void input__text(struct input *input, const char *const *words, char *out, size_t size)
{
	size_t used = 0, count = 0;
	uint8_t byte;

	while (words[count])
		count++;
	while ((byte = input__byte(input)) >= TEXT_END_BELOW) {
		const char *word = count ? words[byte % count] : "";

		if (byte >= TEXT_VERBATIM) {
			used = append(out, size, used, &(char){ input__byte(input) ?: 1 }, 1);
		} else if (byte >= TEXT_REPEAT) {
			const size_t length = input__choice(input, 16);

			for (int times = input__byte(input); times && length <= used; times--)
				used = append(out, size, used, out + used - length, length);
		} else if (byte >= TEXT_FIRST_WORD) {
			used = append(out, size, used, word, strlen(word));
		} else {
			used = append(out, size, used, (char *)&byte, 1);
		}
	}
	out[used] = '\0';
}

int file__holding(const void *bytes, size_t size)
{
	const int fd = memfd_create("fuzz", MFD_CLOEXEC);

	require(fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
	return fd;
}
