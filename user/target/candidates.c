#include "target/candidates.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "target/procfs.h"

#define CONTAINER_ID_LENGTH 64
#define GENERATIONS_MAX 8
#define CUDA_DRIVER "libcuda.so"

/* The first that matches names the process, so a framework comes before those it is built on. */
static const struct {
	const char *framework;
	const char *library; /* a part of a shared library's path */
	const char
		*model; /* the ending of a model's file, which a static build maps too; or NULL */
} signs[] = {
	{ "SGLang", "/sgl_kernel/" },
	{ "vLLM", "/vllm/" },
	{ "MAX", "/max/_core" },
	{ "ExecuTorch", "/executorch/", ".pte" },
	{ "ExecuTorch", "/libexecutorch" },
	{ "llama.cpp", "/libllama." },
	{ "ggml", "/libggml", ".gguf" },
	{ "CTranslate2", "/libctranslate2" },
	{ "Halide", "/libHalide" },
	{ "PyTorch", "/libtorch" },
	{ "JAX", "/jaxlib/" },
	{ "TensorFlow", "/libtensorflow" },
	{ "ONNX Runtime", "onnxruntime" },
	{ "TensorRT", "/libnvinfer" },
	{ "OpenVINO", "/libopenvino" },
};

/* The index of the first sign that the file is, or the number of signs. */
static size_t find_sign(const char *path)
{
	const bool is_library = strstr(basename(path), ".so");
	size_t i = 0;

	for (; i < ARRAY_SIZE(signs); i++) {
		if ((is_library && strstr(path, signs[i].library)) ||
		    (signs[i].model && text__ends(path, signs[i].model)))
			break;
	}
	return i;
}

static void read_mapped_files(const struct process *process, struct candidate *candidate)
{
	FILE *maps = process__fopen(process, "maps");
	size_t size = 0, best = ARRAY_SIZE(signs);
	char *line = NULL;

	while (maps && getline(&line, &size, maps) > 0) {
		char *path = strchr(line, '/'), *deleted = strstr(line, " (deleted)\n");
		size_t sign;

		if (!path)
			continue;
		*(deleted ?: strchrnul(path, '\n')) = '\0';
		candidate->has_cuda |= text__begins(basename(path), CUDA_DRIVER);
		sign = find_sign(path);
		best = MIN(best, sign);
	}
	candidate->framework = best < ARRAY_SIZE(signs) ? signs[best].framework : NULL;
	free(line);
	if (maps)
		fclose(maps);
}

/* Docker, containerd, CRI-O and Podman all put a container's ID in the name of its cgroup. */
static void read_container_id(const struct process *process, char out[CONTAINER_ID_SHOWN + 1])
{
	char cgroups[4096];

	procfs__read(process, "cgroup", cgroups, sizeof(cgroups));
	out[0] = '\0';
	for (const char *at = cgroups; *at;) {
		const size_t length = strspn(at, "0123456789abcdef");

		if (length == CONTAINER_ID_LENGTH)
			snprintf(out, CONTAINER_ID_SHOWN + 1, "%.*s", CONTAINER_ID_SHOWN, at);
		at += length ?: 1;
	}
}

static void read_container(const struct process *process, const struct process *self,
			   struct candidate *candidate)
{
	char ours[CONTAINER_ID_SHOWN + 1];

	read_container_id(self, ours);
	read_container_id(process, candidate->container);
	if (!candidate->container[0] || !strcmp(candidate->container, ours))
		snprintf(candidate->container, sizeof(candidate->container), "%s",
			 process->pidns_ino == self->pidns_ino ? "" : "yes");
}

/* False if the process does not look like inference, or has ended. */
static bool examine(const struct process *process, const struct process *self,
		    struct candidate *candidate)
{
	struct process_usage usage;

	*candidate = (struct candidate){ process->pid };
	read_mapped_files(process, candidate);
	if (!(candidate->framework || candidate->has_cuda) || !process__usage(process, &usage))
		return false;
	candidate->cpu_ns = usage.cpu_ns;
	candidate->read_ns = clock__now();
	candidate->resident_bytes = procfs__status(process, "VmRSS:") << 10;
	read_container(process, self, candidate);
	process__command(process, candidate->command, sizeof(candidate->command));
	return true;
}

/* False when out of memory. */
static bool add_process(struct candidates *found, const struct candidates *before, pid_t pid,
			const struct process *self)
{
	struct candidate candidate, *slot;
	struct execprof_error ignored;
	struct process process;
	bool is_candidate;

	if (process__open(&process, pid, &ignored))
		return true;
	is_candidate = examine(&process, self, &candidate);
	process__close(&process);
	if (!is_candidate)
		return true;
	array__for_each(old, &before->list) {
		if (old->pid == pid)
			candidate.cores = ratio(since(old->cpu_ns, candidate.cpu_ns),
						candidate.read_ns - old->read_ns);
	}
	slot = array__add(&found->list);
	if (slot)
		*slot = candidate;
	return slot;
}

/* A kernel thread has no executable, so it is not refused but missing. */
static bool is_hidden(DIR *proc, pid_t pid)
{
	char name[32], first;

	snprintf(name, sizeof(name), "%d/exe", pid);
	return readlinkat(dirfd(proc), name, &first, 1) < 0 && errno == EACCES;
}

static int by_use(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	return COMPARE(b->cores, a->cores) ?: COMPARE(b->resident_bytes, a->resident_bytes)
				     ?: COMPARE(a->pid, b->pid);
}

int candidates__scan(struct candidates *candidates, struct execprof_error *error)
{
	struct candidates found = { 0 };
	const struct dirent *entry;
	struct process self;
	int status = 0;
	DIR *proc;

	if (process__open(&self, getpid(), error))
		return -1;
	proc = opendir("/proc");
	if (!proc)
		status = error__set(error, "cannot list /proc: %s; give a process with -p PID",
				    strerror(errno));
	while (proc && !status && (entry = readdir(proc))) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && is_hidden(proc, pid))
			found.hidden++;
		else if (pid && !add_process(&found, candidates, pid, &self))
			status = error__no_memory(error);
	}
	if (proc)
		closedir(proc);
	process__close(&self);
	array__sort(&found.list, by_use);
	array__free(&candidates->list);
	*candidates = found;
	return status;
}

struct descent {
	int depth;
	bool found;
};

/* NOLINTNEXTLINE(misc-no-recursion): at most GENERATIONS_MAX deep */
static void look_below(struct process *child, void *context)
{
	struct descent *descent = context;
	struct candidate candidate = { 0 };

	if (!descent->found)
		read_mapped_files(child, &candidate);
	descent->found |= candidate.framework != NULL;
	if (!descent->found && descent->depth < GENERATIONS_MAX) {
		descent->depth++;
		process__for_each_child(child, 0, look_below, descent);
		descent->depth--;
	}
	process__close(child);
}

bool candidates__are_below(const struct process *process)
{
	struct descent descent = { 0 };

	process__for_each_child(process, 0, look_below, &descent);
	return descent.found;
}
