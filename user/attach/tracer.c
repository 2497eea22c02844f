#include "attach/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "attach/waits.h"
#include "base/error.h"
#include "base/mutex.h"
#include "execprof.skel.h"

#define DUMP_BYTES ((size_t)DUMP_PAGES * DUMP_PAGE_BYTES)

struct tracer {
	struct execprof_bpf *bpf;
	struct map_budget *budget;
	int tier; /* in the budget; negative until it has one */
	struct bpf_program *programs[TRACER_PROGRAMS];
	struct links links[TRACER_BATCHES];
	struct links leaving; /* the remover's, while it runs */
	pthread_t remover;
	bool removing;
	struct process *process;
	struct perf_events waits;
	void *dump_pages;
	struct ring *ring;
};

static struct costs costs; /* of this host; see learn_costs() */

static int load_programs(struct tracer *tracer, struct execprof_error *error)
{
	struct execprof_bpf *bpf;

	kernel__hush_libbpf();
	bpf = tracer->bpf = execprof_bpf__open();
	if (!bpf)
		return error__no_memory(error);
	tracer->programs[TRACER_NATIVE] = bpf->progs.native_site;
	tracer->programs[TRACER_NATIVE_RETURN] = bpf->progs.native_return;
	tracer->programs[TRACER_EXECUTORCH] = bpf->progs.executorch_site;
	tracer->programs[TRACER_HALIDE] = bpf->progs.halide_site;
	tracer->programs[TRACER_PY_HANDLER] = bpf->progs.py_handler;
	tracer->programs[TRACER_PY_TRACEBACK] = bpf->progs.py_traceback;
	tracer->programs[TRACER_PY_CLOSE] = bpf->progs.py_close;
	tracer->programs[TRACER_PY_JIT] = bpf->progs.py_jit;
	tracer->programs[TRACER_PY_CODE_FREED] = bpf->progs.py_code_freed;
	tracer->programs[TRACER_PY_EVALUATE] = bpf->progs.py_evaluate;
	tracer->programs[TRACER_PY_EVALUATED] = bpf->progs.py_evaluated;
	tracer->programs[TRACER_PY_BIND] = bpf->progs.py_bind;
	tracer->programs[TRACER_INSTANCE_CALL] = bpf->progs.instance_call;
	tracer->programs[TRACER_INSTANCE_RETURN] = bpf->progs.instance_return;
	tracer->programs[TRACER_INSTANCE_CHANGE] = bpf->progs.instance_change;
	tracer->programs[TRACER_WATCH_CODE] = bpf->progs.watch_code;
	tracer->programs[TRACER_WATCH_SLOT] = bpf->progs.watch_slot;
	tracer->programs[TRACER_THREAD_SWITCHED] = bpf->progs.thread_switched;
	tracer->programs[TRACER_THREAD_SAMPLED] = bpf->progs.thread_sampled;
	tracer->tier = map_budget__take(tracer->budget, bpf);
	if (tracer->tier < 0)
		return kernel__explain_load_failure(-tracer->tier, error);
	bpf->rodata->may_sleep = kernel__uprobes_may_sleep();
	for (int i = 0; i < TRACER_WATCH_CODE; i++) {
		links__prepare(tracer->programs[i]);
		if (bpf->rodata->may_sleep)
			bpf_program__set_flags(tracer->programs[i], BPF_F_SLEEPABLE);
	}
	if (execprof_bpf__load(bpf))
		return kernel__explain_load_failure(errno, error);
	return 0;
}

static int map_dump(struct tracer *tracer, struct execprof_error *error)
{
	void *pages = mmap(NULL, DUMP_BYTES, PROT_READ, MAP_SHARED,
			   bpf_map__fd(tracer->bpf->maps.dump_pages), 0);

	if (pages == MAP_FAILED)
		return error__no_memory(error);
	tracer->dump_pages = pages;
	return 0;
}

static int explain_attach_failure(int cause, const char *path, struct execprof_error *error)
{
	const char *remedy = "the kernel needs CONFIG_UPROBE_EVENTS, and its log may say more";

	if (cause == EMFILE)
		remedy = "raise ulimit -n, or name fewer functions";
	else if (cause == EPERM || cause == EACCES)
		remedy =
			"run as root (sudo), or add the capability SYS_ADMIN, which kernels before 6.6 ask for";
	else if (cause == ESRCH)
		remedy = "the process has ended";
	return error__set(error, "cannot place probes in %s: %s; %s", path, strerror(cause),
			  remedy);
}

static int calibrate(struct tracer *tracer, struct execprof_error *error)
{
	struct execprof_bpf__bss *shared = tracer->bpf->bss;
	const struct cost_trial trial = {
		tracer->links,
		tracer->programs[TRACER_NATIVE],
		tracer->programs[TRACER_PY_HANDLER],
		tracer__program(tracer, TRACER_WATCH_SLOT),
		&shared->control,
	};
	const int status = costs__measure(&costs, &trial);
	const bool fired = tracer__hit_counts(tracer).hits;

	tracer__drain(tracer, UINT64_MAX);
	memset(shared->hit_buckets, 0, sizeof(shared->hit_buckets));
	shared->py.watch_hits = 0;
	shared->lost = (struct losses){ 0 };
	memset(shared->lost_subjects, 0, sizeof(shared->lost_subjects));
	if (status)
		return explain_attach_failure(-status, "execprof-bpf itself", error);
	if (fired)
		return 0;
	return error__set(
		error,
		"probes can be placed here, but never fire; run on the host's own kernel, and not in a sandbox or an emulator");
}

PROCESS_MUTEX(costs_lock);

/* Measures only once, or a tracer of our own process would take a later trial for calls. */
static int learn_costs(struct tracer *tracer, struct execprof_error *error)
{
	static bool known;
	int status;

	pthread_mutex_lock(&costs_lock);
	status = known ? 0 : calibrate(tracer, error);
	known = !status;
	pthread_mutex_unlock(&costs_lock);
	return status;
}

struct tracer *tracer__load(struct map_budget *budget, struct execprof_error *error)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));

	if (!tracer) {
		error__no_memory(error);
		return NULL;
	}
	tracer->budget = budget;
	tracer->tier = -1;
	if (!load_programs(tracer, error) &&
	    (tracer->ring = ring__open(bpf_map__fd(tracer->bpf->maps.ring),
				       tracer->bpf->rodata->ring_bytes, error)) &&
	    (!budget->has_dump || !map_dump(tracer, error)) && !learn_costs(tracer, error))
		return tracer;
	tracer__free(tracer);
	return NULL;
}

int tracer__aim(struct tracer *tracer, struct process *process, bool await_exec,
		ring_event_fn *on_event, void *context, struct execprof_error *error)
{
	struct control *control = &tracer->bpf->bss->control;
	const pid_t spooler = ring__start(tracer->ring, on_event, context, error);

	tracer->process = process;
	*control = kernel__control_for(process);
	control->await_exec = await_exec;
	control->spooler_tid = process->pid == getpid() ? spooler : 0;
	memcpy(control->hit_ns, costs.hit_ns, sizeof(control->hit_ns));
	control->work_ns[WORK_EVENT] = costs.event_ns;
	control->work_ns[WORK_HANDLER] = costs.muted_ns;
	control->work_ns[WORK_INSTANCE] = costs__of_instance_work(&costs);
	return spooler < 0 ? -1 : 0;
}

/*
 * The kernel reports success whether or not a mapping is of that very file. It is not once an
 * overlay has copied the file up, and a program may also have made its code writable, or moved it.
 */
static bool has_missed(const struct tracer *tracer, const struct probe_set *set)
{
	char file[16], memory[sizeof(file)];
	uint64_t address;

	if (!set->count || !set->placement.is_mapped)
		return false;
	address = set->probes->address;
	return binary__read(set->binary, address, file, sizeof(file)) == sizeof(file) &&
	       process__read(tracer->process, set->placement.bias + address, memory,
			     sizeof(memory)) &&
	       !memcmp(file, memory, sizeof(file));
}

int tracer__attach(struct tracer *tracer, enum tracer_program program, const struct probe_set *set,
		   struct execprof_error *error)
{
	struct links *links = &tracer->links[set->batch], added = { 0 };
	int status = -ESRCH;

	if (!process__has_ended(tracer->process))
		status = links__attach(&added, tracer->programs[program], tracer->process, set);
	if (process__has_ended(tracer->process))
		links__close(&added);
	links__take(links, &added);
	if (status)
		return explain_attach_failure(-status, set->binary->path, error);
	if (!has_missed(tracer, set))
		return 0;
	return error__set(
		error,
		"probes do not reach the code of %s: the file has been changed in a container since it was loaded, or the program has remapped it; restart the process",
		set->binary->path);
}

static void *remove_links(void *links)
{
	links__close(links);
	return NULL;
}

static void await_removal(struct tracer *tracer)
{
	if (tracer->removing)
		pthread_join(tracer->remover, NULL);
	tracer->removing = false;
}

static void start_removal(struct tracer *tracer)
{
	tracer->removing = !pthread_create(&tracer->remover, NULL, remove_links, &tracer->leaving);
	if (!tracer->removing)
		links__close(&tracer->leaving);
}

void tracer__detach(struct tracer *tracer, int batch)
{
	await_removal(tracer);
	tracer->leaving = tracer->links[batch];
	tracer->links[batch] = (struct links){ 0 };
	start_removal(tracer);
}

bool tracer__sweep(struct tracer *tracer)
{
	if (tracer->removing && pthread_tryjoin_np(tracer->remover, NULL))
		return false;
	for (int batch = 0; batch < TRACER_BATCHES; batch++)
		links__open_flush(&tracer->links[batch], &tracer->leaving);
	start_removal(tracer);
	return true;
}

int tracer__report_waits(struct tracer *tracer)
{
	LIBBPF_OPTS(bpf_test_run_opts, trial);

	if (bpf_prog_test_run_opts(bpf_program__fd(tracer->bpf->progs.knows_waits), &trial) ||
	    !trial.retval)
		return -ENOTSUP;
	return waits__open(&tracer->waits, tracer->process,
			   tracer__program(tracer, TRACER_THREAD_SWITCHED),
			   tracer__program(tracer, TRACER_THREAD_SAMPLED));
}

int tracer__program(const struct tracer *tracer, enum tracer_program program)
{
	return bpf_program__fd(tracer->programs[program]);
}

void tracer__enable(struct tracer *tracer, bool enabled)
{
	__atomic_store_n(&tracer->bpf->bss->control.enabled, enabled, __ATOMIC_SEQ_CST);
}

void tracer__ignore_this_thread(struct tracer *tracer)
{
	if (tracer->process->pid == getpid())
		tracer->bpf->bss->control.ignored_tid = gettid();
}

void tracer__free(struct tracer *tracer)
{
	if (!tracer)
		return;
	for (int batch = 1; batch < TRACER_BATCHES; batch++)
		links__take(tracer->links, &tracer->links[batch]);
	links__close(tracer->links);
	waits__close(&tracer->waits);
	await_removal(tracer);
	if (tracer->dump_pages)
		munmap(tracer->dump_pages, DUMP_BYTES);
	ring__close(tracer->ring);
	execprof_bpf__destroy(tracer->bpf);
	if (tracer->tier >= 0)
		map_budget__give_back(tracer->budget, tracer->tier);
	free(tracer);
}

int tracer__wakeup_fd(const struct tracer *tracer)
{
	return ring__wakeup_fd(tracer->ring);
}

void tracer__drain(struct tracer *tracer, uint64_t until_ns)
{
	ring__drain(tracer->ring, until_ns, false);
}

void tracer__drain_all(struct tracer *tracer, uint64_t until_ns)
{
	ring__drain(tracer->ring, until_ns, true);
}

struct losses tracer__losses(const struct tracer *tracer)
{
	const volatile struct losses *lost = &tracer->bpf->bss->lost;
	const uint64_t dropped = ring__dropped(tracer->ring);

	return (struct losses){ lost->events + dropped, lost->calls,
				dropped ? SOURCE_NATIVE | SOURCE_PYTHON : lost->unknown };
}

bool tracer__has_lost(const struct tracer *tracer, uint32_t subject)
{
	return tracer->bpf->bss->lost_subjects[subject];
}

/* As OWN_KEY in the programs. */
static uint64_t own_key(const struct tracer *tracer, uint64_t id)
{
	return id ^ tracer->bpf->rodata->key_mark;
}

unsigned int tracer__gap(const struct tracer *tracer, uint32_t tid)
{
	const uint64_t key = own_key(tracer, tid);
	__u8 sources = 0;

	bpf_map_lookup_elem(bpf_map__fd(tracer->bpf->maps.gaps), &key, &sources);
	return sources;
}

struct hit_counts tracer__hit_counts(const struct tracer *tracer)
{
	const volatile struct hit_counts *hit_buckets = tracer->bpf->bss->hit_buckets;
	struct hit_counts sum = { 0 };

	for (size_t i = 0; i < HIT_BUCKETS; i++) {
		sum.hits += hit_buckets[i].hits;
		sum.cost_ns += hit_buckets[i].cost_ns;
		sum.interpreter_ns += hit_buckets[i].interpreter_ns;
	}
	return sum;
}

const struct costs *tracer__costs(const struct tracer *tracer)
{
	return &costs;
}

struct cuda_signature *tracer__cuda_signatures(const struct tracer *tracer)
{
	return tracer->bpf->bss->cuda_signatures;
}

struct dump *tracer__dump(const struct tracer *tracer)
{
	return &tracer->bpf->bss->dump;
}

const char *tracer__dump_pages(const struct tracer *tracer)
{
	return tracer->dump_pages;
}

void tracer__set_probes_calls(struct tracer *tracer, bool are_on)
{
	tracer->bpf->bss->control.probes_calls = are_on;
}

struct py_shared *tracer__py(const struct tracer *tracer)
{
	return &tracer->bpf->bss->py;
}

void tracer__set_py_verdict(struct tracer *tracer, uint32_t serial, enum py_verdict verdict)
{
	__atomic_store_n(&tracer__py(tracer)->verdicts[serial % PY_VERDICT_SLOTS],
			 PY_VERDICT(serial, verdict), __ATOMIC_RELAXED);
}

void tracer__expect_callees(struct tracer *tracer, uint64_t place)
{
	const uint64_t key = own_key(tracer, place);

	bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.places), &key, &(__u8){ 1 }, BPF_ANY);
}

void tracer__expect_return(struct tracer *tracer, uint64_t caller, uint64_t frame)
{
	const uint64_t key = own_key(tracer, caller);

	bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.running), &key, &frame, BPF_NOEXIST);
}
