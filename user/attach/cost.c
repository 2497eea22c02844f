#include "attach/cost.h"

#include <errno.h>
#include <unistd.h>

#include "arch/arch.h"
#include "attach/kernel.h"
#include "attach/watchpoints.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "target/maps.h"

#define ROUNDS 9
#define CALLS_A_ROUND 32
#define PAGE_BYTES 4096
#define WORK_BYTES (1 << 20)
#define WORK_TOUCHES 256

struct own_code {
	struct process process;
	struct binary *binary;
	uint64_t bias;
	bool filtered; /* so that a uretprobe would kill us */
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

/*
 * A hit in a tight loop finds the kernel's code and data in every cache and predictor. One in a
 * program does not, and disturbs the program's in turn. So hits are timed among other work.
 */
static void work(void)
{
	static volatile char data[WORK_BYTES];
	static uint32_t random_bits = 1;
	char text[64];

	for (int i = 0; i < WORK_TOUCHES; i++) {
		random_bits = random_bits * 1664525 + 1013904223;
		data[(random_bits >> 8) % WORK_BYTES]++;
	}
	snprintf(text, sizeof(text), "%g %x", random_bits / 7.0, random_bits);
	data[0] = (char)strtod(text, NULL);
}

static void nothing(void)
{
}

/* In processor time, which other work on the host does not add to. */
static uint64_t round_ns(void (*sample)(void))
{
	const uint64_t start_ns = clock__effort();

	for (int call = 0; call < CALLS_A_ROUND; call++) {
		work();
		sample();
	}
	return (clock__effort() - start_ns) / CALLS_A_ROUND;
}

static uint64_t median_call_ns(void (*sample)(void))
{
	uint64_t rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		const uint64_t work_ns = round_ns(nothing);

		rounds[round] = since(work_ns, round_ns(sample));
	}
	qsort(rounds, ROUNDS, sizeof(rounds[0]), by_value);
	return rounds[ROUNDS / 2];
}

static int probe_samples(const struct cost_trial *trial, const struct own_code *own)
{
	const struct probe probes[] = {
		{ .address = (uintptr_t)sample_emulated - own->bias },
		{ .address = (uintptr_t)sample_stepped - own->bias },
		{ .address = (uintptr_t)sample_return - own->bias },
		{ .address = (uintptr_t)sample_handler - own->bias,
		  .cookie.py.reg = ARCH_FIRST_ARGUMENT * sizeof(uint64_t) },
	};
	const struct probe_set entries = { own->binary, probes, 2, .on_return = false };
	const struct probe_set returns = { own->binary, probes + 2, !own->filtered,
					   .on_return = true };
	const struct probe_set handlers = { own->binary, probes + 3, 1, .on_return = false };

	return links__attach(trial->links, trial->native, &own->process, &entries)
		?: links__attach(trial->links, trial->native, &own->process, &returns)
		?: links__attach(trial->links, trial->python, &own->process, &handlers);
}

static volatile uint64_t watched_word;
static char pages[2][PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));

static void sample_watched(void)
{
	watched_word = 0;
}

static void sample_copy(void)
{
	sample_block_copy(pages[0], pages[1], PAGE_BYTES);
}

static void measure_watchpoints(struct costs *costs, int program, const struct process *self)
{
	const uint64_t copy_ns = median_call_ns(sample_copy);
	const int watchpoint =
		watchpoint__open(program, self, gettid(), (uintptr_t)&watched_word, INT32_MAX);
	uint64_t armed_ns;

	if (watchpoint < 0)
		return;
	armed_ns = median_call_ns(sample_copy);
	costs->armed_share = ratio(since(copy_ns, armed_ns), armed_ns);
	costs->hit_ns[HIT_WATCHED] = median_call_ns(sample_watched);
	/* Some hypervisors drop hits. */
	if (watchpoint__close(watchpoint) != ROUNDS * CALLS_A_ROUND)
		costs->hit_ns[HIT_WATCHED] = 0;
}

uint64_t costs__of_hit(const struct costs *costs, enum hit_kind kind)
{
	return (uint64_t)costs->hit_ns[kind] + costs->event_ns;
}

/*
 * The program reads frames and sends an event. And so much code runs between two modules that
 * each trap finds the processor cold: on real models it takes about twice as long as in our trial.
 */
uint32_t costs__of_instance_work(const struct costs *costs)
{
	return costs->muted_ns + costs->event_ns + costs->hit_ns[HIT_EMULATED];
}

static void time_samples(struct costs *costs, const struct cost_trial *trial,
			 const struct own_code *own)
{
	uint32_t *hit_ns = costs->hit_ns;

	hit_ns[HIT_EMULATED] = median_call_ns(sample_emulated);
	hit_ns[HIT_STEPPED] = median_call_ns(sample_stepped);
	/* A uretprobe is armed by a hit at the entry. */
	hit_ns[HIT_RETURN] = own->filtered
				     ? hit_ns[HIT_EMULATED]
				     : since(hit_ns[HIT_EMULATED], median_call_ns(sample_return));
	measure_watchpoints(costs, trial->watch, &own->process);
	*trial->control = kernel__control_for(&own->process);
	trial->control->enabled = true;
	costs->event_ns = since(hit_ns[HIT_EMULATED], median_call_ns(sample_emulated));
	costs->muted_ns = since(hit_ns[HIT_EMULATED], median_call_ns(sample_python));
	trial->control->enabled = false;
}

int costs__measure(struct costs *costs, const struct cost_trial *trial)
{
	struct own_code own = { .binary = NULL };
	struct execprof_error ignored;
	int status;

	if (process__open(&own.process, getpid(), &ignored))
		return -ESRCH;
	maps__for_each(&own.process, find_own_code, &own);
	own.filtered = process__has_seccomp_filter(&own.process) && kernel__filters_uretprobes();
	status = own.binary ? probe_samples(trial, &own) : -ENOENT;
	binary__put(own.binary);
	if (!status)
		time_samples(costs, trial, &own);
	process__close(&own.process);
	return status;
}
