/* Takes the place of what the sources use of attach/tracer.c and attach/watchpoints.c. */
#include "fake_tracer.h"

#include <string.h>

#include "attach/watchpoints.h"
#include "fuzz.h"

struct record {
	struct event *event;
	size_t size;
};

struct fake_tracer fake_tracer;

static ARRAY(struct record) ring;
static size_t delivered;

struct tracer *fake_tracer__start(ring_event_fn *on_event, void *context)
{
	require(!ring.count);
	memset(&fake_tracer.shared, 0, offsetof(struct py_shared, verdicts));
	fake_tracer.on_event = on_event;
	fake_tracer.context = context;
	fake_tracer.counts = (struct hit_counts){ 0 };
	fake_tracer.losses = (struct losses){ 0 };
	fake_tracer.slot_hits = 0;
	fake_tracer.detached = ~0U;
	fake_tracer.refusal = 0;
	memset(fake_tracer.slots, 0, sizeof(fake_tracer.slots));
	return (struct tracer *)&fake_tracer;
}

void fake_tracer__send(const struct event *event, size_t size)
{
	struct record *record = array__add(&ring);

	require(record && (record->event = malloc(size)));
	memcpy(record->event, event, size);
	record->size = size;
}

void tracer__drain(struct tracer *tracer, uint64_t until_ns)
{
	while (delivered < ring.count) {
		const struct record record = ring.items[delivered++];

		fake_tracer.on_event(record.event, record.size, fake_tracer.context);
		free(record.event);
	}
	array__free(&ring);
	delivered = 0;
}

void tracer__drain_all(struct tracer *tracer, uint64_t until_ns)
{
	tracer__drain(tracer, until_ns);
}

int tracer__attach(struct tracer *tracer, enum tracer_program program, const struct probe_set *set,
		   struct execprof_error *error)
{
	fake_tracer.detached &= ~(1U << set->batch);
	return 0;
}

void tracer__detach(struct tracer *tracer, int batch)
{
	fake_tracer.detached |= 1U << batch;
}

int tracer__program(const struct tracer *tracer, enum tracer_program program)
{
	return -1;
}

struct losses tracer__losses(const struct tracer *tracer)
{
	return fake_tracer.losses;
}

bool tracer__has_lost(const struct tracer *tracer, uint32_t subject)
{
	return fake_tracer.losses.events && subject % 2;
}

unsigned int tracer__gap(const struct tracer *tracer, uint32_t tid)
{
	return fake_tracer.losses.events && tid % 2 ? SOURCE_PYTHON : 0;
}

struct hit_counts tracer__hit_counts(const struct tracer *tracer)
{
	return fake_tracer.counts;
}

const struct costs *tracer__costs(const struct tracer *tracer)
{
	static const struct costs costs = { { 500, 3000, 700, 8000 }, 100, 50, 0.5 };

	return &costs;
}

struct py_shared *tracer__py(const struct tracer *tracer)
{
	return &fake_tracer.shared;
}

void tracer__set_probes_calls(struct tracer *tracer, bool are_on)
{
}

/* Nothing is muted: events that were sent before a verdict arrived have to be borne anyway. */
void tracer__set_py_verdict(struct tracer *tracer, uint32_t serial, enum py_verdict verdict)
{
	require(verdict != PY_UNANSWERED);
}

void tracer__expect_callees(struct tracer *tracer, uint64_t place)
{
}

void tracer__expect_return(struct tracer *tracer, uint64_t caller, uint64_t frame)
{
}

int watchpoint__open(int program, const struct process *process, pid_t tid, uint64_t address,
		     unsigned int hits)
{
	const int fd = tid % (int)ARRAY_SIZE(fake_tracer.slots);

	fake_tracer.slot_hits = 0;
	fake_tracer.slots[fd] = fake_tracer.refusal ? 0 : address;
	return fake_tracer.refusal ?: fd;
}

int watchpoint__allow(int watchpoint, unsigned int more_hits)
{
	return fake_tracer.refusal;
}

uint64_t watchpoint__hits(int watchpoint)
{
	return fake_tracer.slot_hits;
}

uint64_t watchpoint__close(int watchpoint)
{
	fake_tracer.slots[watchpoint] = 0;
	return fake_tracer.slot_hits;
}

int shared_watchpoint__open(struct shared_watchpoint *watchpoint, int program,
			    const struct process *process, uint64_t address)
{
	return fake_tracer.refusal;
}
