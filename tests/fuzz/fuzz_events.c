/* Events, through a session's sources, engines and collector, to its snapshots and their output. */
#include "fake_program.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "fake_elf.h"
#include "renderings.h"
#include "runtimes/cuda/cuda.h"
#include "session/session.h"

#define STEPS_MAX 400
#define SNAPSHOTS_MAX 3

struct run {
	struct fake_program program; /* first, so that a step can get here from it */
	struct shared_context *shared;
	struct baseline baseline;
	struct call_log log;
	int snapshots;
};

/* What the thread that reads events does, each time that it wakes. */
static void catch_up(struct fake_program *program)
{
	tracee__tend(program->tracee, clock__now());
}

static void let_time_pass(struct fake_program *program)
{
	static const uint64_t pauses_ms[] = { 25, 1, 300, 4000 };

	for (size_t times = 1 + input__choice(program->input, 4); times; times--) {
		fake_process.now_ns += input__pick(program->input, pauses_ms) * NS_PER_MS;
		catch_up(program);
	}
}

static void switch_threads(struct fake_program *program)
{
	program->thread = (program->thread + 1) % FAKE_THREADS;
}

static void damage_memory(struct fake_program *program)
{
	program->honest = false;
	fake_python__damage(program->python, program->input);
}

static void meet_trouble(struct fake_program *program)
{
	static const int refusals[] = { 0, -EAGAIN, -ENOSPC, -ESRCH, -EACCES };
	struct watched_code *watched =
		&fake_tracer.shared.watched[input__choice(program->input, WATCH_REGISTERS)];

	program->honest = false;
	switch (input__choice(program->input, 12)) {
	case 0:
		program->after_gap = 1 + input__choice(program->input, 3);
		fake_tracer.losses.events++;
		break;
	case 1:
		program->image++;
		memset(program->introduced, 0, sizeof(program->introduced));
		break;
	case 2:
		session__reset(program->session);
		break;
	case 3:
		fake_tracer.refusal = input__pick(program->input, refusals);
		break;
	case 4:
		fake_process.threads_ended ^= true;
		break;
	case 5:
		watched->freed = true;
		break;
	case 6:
		watched->hits += 1 << 20;
		break;
	case 7:
		fake_tracer.slot_hits += 1 << 20;
		break;
	case 8: /* with no event */
		fake_python__call(program->python, program->thread,
				  input__choice(program->input, FUNCTIONS));
		break;
	case 9:
		fake_python__return(program->python, program->thread);
		break;
	default: /* the probes are worth replacing */
		fake_tracer.counts.interpreter_ns += NS_PER_S;
	}
}

static void check_snapshot(struct execprof_snapshot *snapshot, struct input *input)
{
	renderings__check(snapshot, input);
	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table]) {
			const struct execprof_row *row = &entry->row;

			require(row->min_ns <= row->p50_ns && row->p50_ns <= row->p99_ns &&
				row->p99_ns <= row->max_ns);
			/* No time has come from a subtraction that went below 0. */
			require((row->total_ns | row->self_ns | row->open_ns | row->cuda_wait_ns |
				 row->settled.low_ns | row->settled.high_ns) < 1ULL << 62);
		}
	}
	execprof_snapshot__free(snapshot);
}

static void report_interval(struct fake_program *program)
{
	struct run *run = (struct run *)program;
	struct baseline next = { 0 };

	if (run->snapshots++ >= SNAPSHOTS_MAX)
		return;
	check_snapshot(
		session__snapshot(program->session, (struct period){ &run->baseline, &next }),
		program->input);
	baseline__free(&run->baseline);
	run->baseline = next;
}

static fake_step_fn *const steps[] = {
	catch_up,
	catch_up,
	let_time_pass,
	let_time_pass,
	switch_threads,
	fake_program__request,
	fake_program__call_any,
	fake_program__call_any,
	fake_program__return,
	fake_program__return,
	fake_program__return,
	fake_program__return,
	fake_program__return,
	fake_program__cuda_call,
	fake_program__cuda_call,
	fake_program__cuda_call,
	fake_program__cuda_entry,
	fake_program__native_call,
	fake_program__native_return,
	fake_program__native_stray,
	fake_program__halide_hook,
	fake_program__halide_profile,
	fake_program__false_step,
	fake_program__false_code,
	damage_memory,
	meet_trouble,
	report_interval,
};

/* The interpreter's file, as far as the watch engine looks at it. */
static struct binary *open_interpreter(struct fake_code *code)
{
	static const uint8_t store_and_load[] = { 0x48, 0x89, 0x03, 0x48, 0x8b, 0x03 };
	static struct fake_elf elf;
	uint8_t *place = elf.text + 256;

	fake_elf__init(&elf, 0);
	memset(elf.text, 0x90, sizeof(elf.text));
	memcpy(place, store_and_load, sizeof(store_and_load));
	*code = (struct fake_code){ fake_elf__address(&elf, place + 3),
				    fake_elf__address(&elf, place + 6) };
	return binary__open(file__holding(&elf, sizeof(elf)), "python");
}

/* In place of execprof__open(), which needs a process. */
static void open_session(struct fake_program *program)
{
	static const char *const engines[] = { "uprobe", "watch", "watch", "auto" };
	static const char *const patterns[][3] = { { NULL },
						   { NULL },
						   { "__main__:work", NULL },
						   { "__main__:work", "*:*[dr]=more", NULL } };
	struct input *input = program->input;
	struct run *run = (struct run *)program;
	struct tracee *tracee;
	struct pytrace *python;
	struct execprof_options options = { .engine = input__pick(input, engines) };
	struct execprof_error error;

	options.py = input__pick(input, patterns);
	options.preset = options.py[0] && input__rarely(input, 2) ? "none" : NULL;
	options.cuda = input__rarely(input, 16) ? "waits" : NULL;
	program->honest = options.py[0] && !strcmp(options.engine, "uprobe");
	require((run->shared = shared__new(&(struct group_plan){ options }, &error)));
	require((program->session =
			 session__new(run->shared, program->python->py.process, &error)));
	tracee = program->tracee = session__lock(program->session);
	session__unlock(program->session);
	python = &tracee->python;
	python->finding = PY_FOUND;
	python->runtime = program->python->py;
	python->interpreter.layout = *python->runtime.layout;
	python->probes.groups[PY_PROBES_BIND].count = 1;
	python->has_torch = python->demand.instances = python->presets->has_python;
	python->survey.modules = 1;
	python->runtime.qualnames = &python->qualnames;
	python->probes.binary = python->module.binary = open_interpreter(&program->code);
	python->probes.watch_misses_raises = python->runtime.layout->probe.minor == 11;
	((struct runtime *)native__runtime(tracee->native, &cuda_runtime))->found = true;
	cuda__attribution(tracee->native)->gpu.blocking = input__rarely(input, 16);
	if (input__rarely(input, 16)) {
		tracee->collector.requests.warm_ups = 2;
		program->honest = false;
	}
}

/* In place of execprof__start(), which would start a thread. */
static void start_session(struct fake_program *program)
{
	struct tracee *tracee = program->tracee;
	struct execprof_error error;

	for (size_t depth = input__choice(program->input, 4); depth; depth--) {
		fake_python__call(program->python, 0, input__choice(program->input, FUNCTIONS));
		program->honest = false;
	}
	pytrace__survey(&tracee->python);
	tracee->tracer = fake_tracer__start(tracee__handle_event, tracee);
	require(!pytrace__attach(&tracee->python, tracee->tracer, &error));
	py_engine__seed(tracee->python.engine);
	collector__begin(&tracee->collector, clock__now());
	tracee->started = true;
}

static void require_exact_count(const struct fake_program *program,
				const struct execprof_snapshot *snapshot)
{
	uint64_t calls = 0, running = 0;

	array__for_each(entry, &snapshot->tables[EXECPROF_METHODS])
		calls += strcmp(entry->row.name, "work") ? 0 : entry->row.calls;
	require(calls == program->whole_calls[FUNCTION_WORK]);
	for (int thread = 0; thread < FAKE_THREADS; thread++)
		running += program->python->threads[thread].depth;
	require(!snapshot->overview.lost_events && snapshot->overview.incomplete_calls <= running);
}

/* A timeline opens only if each thread's calls nest. */
static void check_log(struct call_log *log)
{
	struct call_log_entries entries = { 0 };
	int depths[FAKE_THREADS + 1] = { 0 }; /* the last is for the ids that damage has made */

	call_log__take(log, &entries);
	array__for_each(entry, &entries) {
		int *depth = &depths[MIN(entry->tid - FAKE_FIRST_TID, FAKE_THREADS)];

		*depth += (entry->kind == CALL_LOG_BEGIN) - (entry->kind == CALL_LOG_END);
		require(*depth >= 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++)
		require(!depths[i]);
	array__free(&entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	struct run run = { { &input, .python = fake_python__start(&input) } };
	struct fake_program *program = &run.program;
	struct tracee *tracee;
	struct execprof_snapshot *snapshot;

	open_session(program);
	tracee = program->tracee;
	pthread_mutex_init(&run.log.lock, NULL);
	tracee->collector.log = &run.log;
	start_session(program);
	for (int step = 0; step < STEPS_MAX && input.size; step++)
		input__pick(&input, steps)(program);
	execprof_snapshot__free(tracee__snapshot(tracee, (struct period){ 0 })); /* to catch up */
	py_engine__stop(tracee->python.engine);
	snapshot = execprof__snapshot(program->session);
	require(snapshot);
	if (program->honest)
		require_exact_count(program, snapshot);
	check_snapshot(snapshot, &input);
	collector__end_log(&tracee->collector, clock__now());
	check_log(&run.log);
	baseline__free(&run.baseline);
	tracee->tracer = NULL;
	execprof__close(program->session);
	shared__free(run.shared);
	return 0;
}
