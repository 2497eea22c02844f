#include "attach/cost.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/maps.h"

#define ROUNDS 9
#define CALLS_A_ROUND 32

/* One function for each kind of hit, so that the compiler has no say in their first instructions.
 */
__asm__(".pushsection .text\n"
	"sample_emulated: push %rbp; pop %rbp; ret\n"
	"sample_stepped: xor %eax, %eax; ret\n"
	"sample_return: push %rbp; pop %rbp; ret\n"
	".popsection");

__attribute__((visibility("hidden"))) void sample_emulated(void), sample_stepped(void),
	sample_return(void);

struct own_code {
	struct process process;
	struct binary *binary;
	uint64_t bias;
};

static void find_own_code(const struct mapping *mapping, void *context)
{
	const uintptr_t address = (uintptr_t)sample_emulated;
	struct own_code *own = context;

	if (address < mapping->start || address >= mapping->end)
		return;
	own->binary = binary__open(mapping__open(mapping, &own->process), mapping->path);
	if (own->binary &&
	    !binary__bias(own->binary, mapping->start, mapping->offset, &own->bias)) {
		binary__put(own->binary);
		own->binary = NULL;
	}
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_call_ns(void (*sample)(void))
{
	uint64_t rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		const uint64_t start_ns = clock__now();

		for (int call = 0; call < CALLS_A_ROUND; call++)
			sample();
		rounds[round] = (clock__now() - start_ns) / CALLS_A_ROUND;
	}
	qsort(rounds, ROUNDS, sizeof(rounds[0]), by_value);
	return rounds[ROUNDS / 2];
}

static int probe_samples(struct links *links, const struct bpf_program *program,
			 const struct own_code *own)
{
	const struct probe probes[] = {
		{ .address = (uintptr_t)sample_emulated - own->bias },
		{ .address = (uintptr_t)sample_stepped - own->bias },
		{ .address = (uintptr_t)sample_return - own->bias },
	};
	const struct probe_set entries = { own->binary, probes, 2, .on_return = false };
	const struct probe_set returns = { own->binary, probes + 2, 1, .on_return = true };
	const int status = links__attach(links, program, getpid(), &entries);

	return status ? status : links__attach(links, program, getpid(), &returns);
}

int cost__measure(struct links *links, const struct bpf_program *program,
		  uint64_t hit_ns[HIT_KINDS])
{
	struct own_code own = { .binary = NULL };
	struct execprof_error ignored;
	uint64_t both_ns;
	int status;

	if (process__open(&own.process, getpid(), &ignored))
		return -ESRCH;
	maps__for_each(&own.process, find_own_code, &own);
	process__close(&own.process);
	status = own.binary ? probe_samples(links, program, &own) : -ENOENT;
	binary__put(own.binary);
	if (status)
		return status;
	hit_ns[HIT_EMULATED] = median_call_ns(sample_emulated);
	hit_ns[HIT_STEPPED] = median_call_ns(sample_stepped);
	both_ns = median_call_ns(sample_return); /* a uretprobe is armed by a hit at the entry */
	hit_ns[HIT_RETURN] = both_ns - MIN(both_ns, hit_ns[HIT_EMULATED]);
	return 0;
}
