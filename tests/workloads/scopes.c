/* Uses scopes on itself. It runs the trial that it is given, and aborts if one is not as promised.
 */
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "execprof.h"

#define THREADS 4
#define ROUNDS 150

#define require(truth)                                                                             \
	((truth) ? (void)0                                                                         \
		 : (fprintf(stderr, "line %d: not true: %s; %s\n", __LINE__, #truth,               \
			    error.message),                                                        \
		    abort()))

static _Thread_local struct execprof_error error;
static atomic_long finished;

__attribute__((weak)) void part(void)
{
}

__attribute__((weak)) void other(void)
{
}

__attribute__((weak)) void request(void)
{
	part();
	part();
}

static struct execprof_scope *open_on(const char *function, unsigned int flags)
{
	const struct execprof_options options = { sizeof(options),
						  .native = (const char *[]){ function, NULL } };
	struct execprof_scope *scope = execprof_scope__open(&options, flags, &error);

	require(scope);
	return scope;
}

static uint64_t calls_of(struct execprof_scope *scope, const char *name)
{
	struct execprof_snapshot *snapshot = execprof_scope__snapshot(scope, &error);
	const struct execprof_row *row;
	uint64_t calls;

	require(snapshot &&
		(row = execprof_snapshot__find(snapshot, EXECPROF_METHODS, name, NULL)));
	require(!strcmp(row->coverage, "exact"));
	calls = row->calls;
	execprof_snapshot__free(snapshot);
	return calls;
}

static bool is_probed(void (*function)(void))
{
	return memchr((const void *)function, 0xcc, 6);
}

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

/* They close in the order of their opening, and the first has asked for the report. */
static void nesting(void)
{
	struct execprof_scope *outer = open_on("part", EXECPROF_PRINT_REPORT), *inner, *apart;

	part();
	inner = open_on(NULL, 0);
	part();
	apart = open_on("other", 0);
	part();
	other();
	require(calls_of(outer, "part") == 3 && calls_of(inner, "part") == 2);
	require(calls_of(apart, "other") == 1 && !execprof_scope__close(apart, &error));
	require(!execprof_scope__close(outer, &error) && is_probed(part) && !is_probed(other));
	part();
	require(calls_of(inner, "part") == 3);
	puts("last");
	require(!execprof_scope__close(inner, &error) && !is_probed(part));
}

static void look_ups(void)
{
	const struct execprof_options options = { sizeof(options), .preset = "/dev/stdin" };
	struct execprof_scope *scope = execprof_scope__open(&options, 0, &error);
	struct execprof_snapshot *before, *after;
	char *text;

	require(scope && (before = execprof_scope__snapshot(scope, &error)));
	request();
	require((after = execprof_scope__snapshot(scope, &error)));
	request();
	require(!execprof_scope__close(scope, &error));

	require(!execprof_snapshot__pipeline(before, "own"));
	require(!strcmp(execprof_snapshot__pipeline(after, "own")->name, "request"));
	require(execprof_snapshot__pipeline(after, "own")->calls == 1);
	require(execprof_snapshot__find(after, EXECPROF_COMPONENTS, "part", "own")->calls == 2);
	require(!execprof_snapshot__find(after, EXECPROF_COMPONENTS, "part", "another"));
	require(!execprof_snapshot__find(after, EXECPROF_METHODS, "part", NULL));
	require((text = execprof_snapshot__format(after, EXECPROF_JSON, EXECPROF_MS)));
	fputs(text, stdout);
	free(text);
	execprof_snapshot__free(before);
	execprof_snapshot__free(after);
}

static void *call_and_read(void *shared)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct execprof_scope *own = open_on("part", 0);
		long least;

		for (int call = 0; call < 20; call++) {
			part();
			finished++;
		}
		least = finished;
		require((long)calls_of(shared, "part") >= least && calls_of(own, "part") >= 20);
		require(!execprof_scope__close(own, &error));
	}
	return NULL;
}

static void threads(void)
{
	struct execprof_scope *scope = open_on("part", 0);
	pthread_t all[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&all[i], NULL, call_and_read, scope);
	for (int i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
	require((long)calls_of(scope, "part") == finished && !execprof_scope__close(scope, &error));
}

/* The library's own thread calls this at each look, and must not be counted. */
static void own_calls(void)
{
	struct execprof_scope *scope = open_on("libc:ppoll", 0);

	usleep(200000);
	require(calls_of(scope, "ppoll") == 0 && !execprof_scope__close(scope, &error));
}

static void leftovers(void)
{
	const int descriptors = count_entries("/proc/self/fd");

	for (int round = 0; round < 4; round++) {
		struct execprof_scope *scope = open_on("part", 0);

		part();
		require(calls_of(scope, "part") == 1 && !execprof_scope__close(scope, &error));
	}
	require(count_entries("/proc/self/fd") == descriptors);
}

static void forking(void)
{
	struct execprof_scope *scope = open_on("part", EXECPROF_PRINT_REPORT);
	int status;

	if (!fork()) {
		part();
		require(!execprof_scope__snapshot(scope, &error) && error.usage);
		require(!execprof_scope__close(scope, &error));
		scope = open_on("other", 0);
		other();
		require(calls_of(scope, "other") == 1);
		_exit(0);
	}
	require(wait(&status) > 0 && !status);
	part();
	require(calls_of(scope, "part") == 1 && !execprof_scope__close(scope, &error));
}

static void failures(void)
{
	struct execprof_options never = { sizeof(never) + sizeof(uint64_t),
					  .native = (const char *[]){ "libnever:run", NULL } };
	struct execprof_scope *scope;

	require(!execprof_scope__open(NULL, 0, &error) &&
		strstr(error.message, "nothing recognised"));
	require(!execprof_scope__open(NULL, 2, &error) && error.usage);
	require(!execprof_scope__open(&(struct execprof_options){ 0 }, 0, &error) && error.usage);
	require(!execprof_scope__open(&never, 0, &error) && strstr(error.message, "build against"));
	never.size = sizeof(never);
	require((scope = execprof_scope__open(&never, 0, &error)));
	require(execprof_scope__close(scope, &error) && strstr(error.message, "is not loaded"));
	require(!execprof_scope__close(NULL, NULL));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} trials[] = {
		{ "nesting", nesting },	    { "look_ups", look_ups },	{ "threads", threads },
		{ "own_calls", own_calls }, { "leftovers", leftovers }, { "forking", forking },
		{ "failures", failures },
	};

	for (size_t i = 0; i < sizeof(trials) / sizeof(trials[0]); i++) {
		if (!strcmp(trials[i].name, argv[1])) {
			trials[i].run();
			return 0;
		}
	}
	return 1;
}
