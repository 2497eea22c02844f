/* Takes the place of target/memory.c, of the clock, and of the threads under /proc. */
#include "fake_process.h"

#include <string.h>

#include "base/clock.h"
#include "fuzz.h"

#define READ_NS 1000 /* about what process_vm_readv takes */

struct fake_process fake_process = { .now_ns = NS_PER_S };

/* fuzz.mk gives this another name, so that libFuzzer keeps the real one. */
int clock_gettime(clockid_t clock, struct timespec *now) /* NOLINT(readability-inconsistent-*) */
{
	fake_process.now_ns++;
	*now = (struct timespec){ fake_process.now_ns / NS_PER_S, fake_process.now_ns % NS_PER_S };
	return 0;
}

void fake_process__restart(void)
{
	fake_process.tear_count = fake_process.reads = 0;
	fake_process.now_ns = NS_PER_S;
	fake_process.threads_ended = false;
}

static uint8_t *locate(uint64_t address, size_t size)
{
	const uint64_t offset = address - FAKE_BASE;

	return offset < FAKE_BYTES && size <= FAKE_BYTES - offset ? fake_process.memory + offset
								  : NULL;
}

void fake_process__write(uint64_t address, const void *bytes, size_t size)
{
	uint8_t *place = locate(address, size);

	require(place);
	memcpy(place, bytes, size);
}

static void tear(struct tear *tear)
{
	const uint64_t other = tear->other;

	if (++tear->reads % tear->period)
		return;
	memcpy(&tear->other, fake_process.memory + (tear->address - FAKE_BASE), sizeof(other));
	fake_process__write(tear->address, &other, sizeof(other));
}

bool process__read(struct process *process, uint64_t address, void *out, size_t size)
{
	const uint8_t *place = locate(address, size);

	fake_process.reads++;
	fake_process.now_ns += READ_NS;
	if (!place) {
		memset(out, 0xa5, size); /* the kernel may have copied a part */
		return false;
	}
	memcpy(out, place, size);
	for (size_t i = 0; i < fake_process.tear_count; i++) {
		if (fake_process.tears[i].address - address < size)
			tear(&fake_process.tears[i]);
	}
	return true;
}

uint64_t process__word(struct process *process, uint64_t address)
{
	uint64_t word;

	return process__read(process, address, &word, sizeof(word)) ? word : 0;
}

/* A cache would hide the tears. */
void process__begin_caching(struct process *process)
{
}

pid_t process__thread(const struct process *process, uint32_t own_tid)
{
	return fake_process.threads_ended ? 0 : (pid_t)own_tid;
}
