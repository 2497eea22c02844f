/* Checks the host: the kernel, and what it lets us do. */
#include "doctor/doctor.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/abi.h"
#include "attach/kernel.h"
#include "attach/proc_events.h"
#include "attach/tracer.h"
#include "base/text.h"
#include "runtimes/cuda/entry_points.h"
#include "target/platform.h"
#include "target/program.h"

#define SUBJECT_WIDTH 12

void doctor__say(const struct doctor *doctor, enum verdict verdict, const char *subject,
		 const char *format, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL" }; /* by verdict */
	char text[sizeof(struct execprof_error)], *remedy;
	va_list args;

	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	remedy = verdict == VERDICT_OK ? NULL : strstr(text, "; ");
	if (remedy)
		*remedy = '\0';
	fprintf(doctor->out, "%-4s  %-*s %s\n", words[verdict], SUBJECT_WIDTH, subject, text);
	if (remedy)
		fprintf(doctor->out, "%-4s  %-*s -> %s\n", "", SUBJECT_WIDTH, "",
			remedy + strlen("; "));
	fflush(doctor->out);
	*doctor->failed |= verdict == VERDICT_FAILURE;
}

static bool passes(const struct doctor *doctor, const char *subject,
		   int (*check)(struct execprof_error *error), const char *if_so)
{
	struct execprof_error error;
	const bool failed = check(&error);

	doctor__say(doctor, failed ? VERDICT_FAILURE : VERDICT_OK, subject, "%s",
		    failed ? error.message : if_so);
	return !failed;
}

static bool check_privileges(const struct doctor *doctor)
{
	const char *missing = kernel__missing_privilege();
	struct execprof_error error;

	if (kernel__check_privileges(&error)) {
		doctor__say(doctor, VERDICT_FAILURE, "privileges", "%s", error.message);
		return false;
	}
	doctor__say(doctor, missing ? VERDICT_WARNING : VERDICT_OK, "privileges", "%s",
		    missing ?: "all that tracing needs");
	return true;
}

static void check_following(const struct doctor *doctor)
{
	struct execprof_error error;
	struct proc_events *proc_events = proc_events__open(NULL, NULL, &error);
	struct process self = PROCESS_CLOSED;
	struct proc_event proc_event;

	if (!proc_events || process__open(&self, getpid(), &error) ||
	    proc_events__adopt(proc_events, &self, &proc_event, &error))
		doctor__say(doctor, VERDICT_WARNING, "--follow", "%s", error.message);
	else
		doctor__say(doctor, VERDICT_OK, "--follow", "new processes can be followed");
	process__close(&self);
	proc_events__close(proc_events);
}

static void check_probes(const struct doctor *doctor, const char *release)
{
	struct execprof_error error;
	struct map_budget budget;
	struct tracer *tracer;
	const struct costs *costs;

	map_budget__init(&budget, false, false);
	tracer = tracer__load(&budget, &error);
	if (!tracer) {
		doctor__say(doctor, VERDICT_FAILURE, "kernel", "Linux %s: %s", release,
			    error.message);
		return;
	}
	costs = tracer__costs(tracer);
	doctor__say(doctor, VERDICT_OK, "kernel",
		    "Linux %s: the programs load, and a probe costs about %.1f us", release,
		    (double)costs__of_hit(costs, HIT_EMULATED) / 1e3);
	doctor__say(
		doctor, links__are_multi() ? VERDICT_OK : VERDICT_WARNING, "uprobes", "%s",
		links__are_multi()
			? "they go in and out in batches"
			: "each takes about 0.1 s to remove; name tens of native functions and not thousands, or use Linux 6.6 or later");
	if (kernel__filters_uretprobes())
		doctor__say(
			doctor, VERDICT_WARNING, "seccomp",
			"on this kernel a filter would not let a return probe through, so slower probes are used; Linux 6.14 mends that");
	if (!kernel__uprobes_may_sleep())
		doctor__say(
			doctor, VERDICT_WARNING, "paging",
			"a probe cannot wait for a page that the kernel is moving, so a rare event may be lost, and counted; Linux 6.0 or later can");
	if (costs->hit_ns[HIT_WATCHED])
		doctor__say(doctor, VERDICT_OK, "watchpoints",
			    "they work, and a hit costs about %.1f us",
			    (double)costs__of_hit(costs, HIT_WATCHED) / 1e3);
	else
		doctor__say(
			doctor, VERDICT_WARNING, "watchpoints",
			"they do not work here, so every Python call is probed, which costs more; allow perf_event_open, add the capability SYS_ADMIN, or use a hypervisor that passes debug registers through");
	tracer__free(tracer);
	check_following(doctor);
}

static void check_driver(const struct doctor *doctor)
{
	const struct program shell = { "/bin/sh", { geteuid() } };
	struct binary *driver = program__find_library(&shell, CUDA_DRIVER_FILE);

	doctor__say(
		doctor, VERDICT_OK, "CUDA driver", "%s",
		driver ? driver->path
		       : "none on the library path, which matters only to a command that uses a GPU");
	binary__put(driver);
}

void doctor__examine_host(const struct doctor *doctor)
{
	bool ready = passes(doctor, "processor", platform__check_processor, ARCH_NAME);
	struct execprof_error error;
	struct utsname system;

	if (platform__check_sandbox(&error)) {
		doctor__say(doctor, VERDICT_FAILURE, "kernel", "%s", error.message);
		return;
	}
	uname(&system);
	ready &= passes(doctor, "BTF", kernel__check_types, "the kernel describes its types");
	ready &= check_privileges(doctor);
	ready &= passes(doctor, "lockdown", kernel__check_lockdown, "none is in the way");
	if (ready)
		check_probes(doctor, system.release);
	else
		doctor__say(doctor, VERDICT_WARNING, "kernel",
			    "Linux %s: probes and watchpoints were not tried; mend the above first",
			    system.release);
	check_driver(doctor);
}
