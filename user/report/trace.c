/*
 * Each process has a track, to whose call log its collector appends. One thread empties the logs
 * into the file in batches, so a slow disk never holds up a collector.
 *
 * A regular file is valid JSON after every write, even if the profiler is killed: each batch ends
 * with the closing bracket, and the next batch overwrites it. A pipe gets its bracket at the end.
 * Near the size limit, room is kept to end every open call.
 */
#include "report/trace.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/snapshot.h"
#include "report/report.h"

#define WRITE_EVERY_NS (50 * NS_PER_MS)
#define ENTRIES_A_WRITE 4096
#define ENTRY_BYTES_MAX 16384	       /* with the longest names, all in escapes */
#define END_BYTES_MAX 128	       /* of the end that a call gets when the timeline is full */
#define CATCH_UP_NS_MAX (2 * NS_PER_S) /* for a pipe, whose reader may have stalled */
#define ENDING "\n]\n"

/* A thread's calls that have begun in the file, and not ended. */
struct open_slices {
	uint32_t tid;
	size_t count;
};

struct track {
	struct call_log log;
	struct track *next;
	uint32_t pid;
	bool named;
	struct map threads; /* of open_slices */
	uint64_t latest_ns; /* of all that is written */
	char command[];
};

struct trace {
	struct track *_Atomic tracks;
	struct call_log_entries taken;
	pthread_t thread;
	bool closing;
	bool has_entries;
	int fd;
	bool is_regular;    /* a regular file, and not a pipe */
	off_t size;	    /* without ENDING */
	int failure;	    /* an errno */
	size_t open_slices; /* of all threads */
	_Atomic bool is_full;
	_Atomic uint64_t rounds; /* of taking and writing every call log */
};

static void add_text(const char *key, const char *raw, FILE *out)
{
	char text[SNAPSHOT_TEXT_MAX];

	text__escape(text, sizeof(text), raw);
	fprintf(out, "\"%s\":", key);
	report__json_string(text, out);
}

static void add_time(const char *key, uint64_t ns, FILE *out)
{
	fprintf(out, ",\"%s\":%llu.%03llu", key, ns / 1000ULL, ns % 1000ULL);
}

static void add_name(const char *kind, const char *name, FILE *out)
{
	fprintf(out, ",\"name\":\"%s_name\",\"args\":{", kind);
	add_text("name", name, out);
	fputs("}}", out);
}

static void add_arguments(const struct call_log_entry *entry, const char *pipeline, FILE *out)
{
	const struct compile_key *compile = entry->remark.compile;
	const char *const arguments[][2] = {
		{ "pipeline", pipeline },
		{ entry->kind == CALL_LOG_BEGIN ? "begin" : "end", entry->remark.text },
		{ "kind", compile ? compile_kind__word(compile->kind) : NULL },
		{ "reason", compile && compile->reason[0] ? compile->reason : NULL },
	};
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++) {
		if (!arguments[i][1])
			continue;
		fputs(any ? "," : ",\"args\":{", out);
		add_text(arguments[i][0], arguments[i][1], out);
		any = true;
	}
	fputs(any ? "}" : "", out);
}

static void add_entry(uint32_t pid, const struct call_log_entry *entry, FILE *out)
{
	static const char phases[] = {
		[CALL_LOG_BEGIN] = 'B',
		[CALL_LOG_END] = 'E',
		[CALL_LOG_WAIT] = 'X',
		[CALL_LOG_NAME] = 'M',
	};
	struct row_name name;

	fprintf(out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u", phases[entry->kind], pid,
		entry->tid);
	if (entry->kind == CALL_LOG_NAME) {
		add_name("thread", entry->name, out);
		return;
	}
	name = row__name(entry->row);
	add_time("ts", entry->time_ns, out);
	if (entry->kind == CALL_LOG_WAIT)
		add_time("dur", entry->duration_ns, out);
	if (entry->kind != CALL_LOG_END) {
		fprintf(out, ",\"cat\":\"%s\",", schema_tables[name.table]);
		add_text("name", name.name, out);
	}
	add_arguments(entry, entry->kind == CALL_LOG_BEGIN ? name.pipeline : NULL, out);
	fputc('}', out);
}

/* Returns an errno. */
static int write_all(const struct trace *trace, const char *text, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t written = trace->is_regular
						? pwrite(trace->fd, text + done, size - done,
							 trace->size + (off_t)done)
						: write(trace->fd, text + done, size - done);

		if (written <= 0)
			return written ? errno : EIO;
		done += written;
	}
	return 0;
}

struct batch {
	FILE *out; /* NULL after a failure, or once the timeline is full */
	char *text;
	size_t size;
};

static bool begin_batch(struct trace *trace, struct batch *batch)
{
	*batch = (struct batch){ 0 };
	if (!trace->failure && !trace->is_full &&
	    !(batch->out = open_memstream(&batch->text, &batch->size)))
		trace->failure = ENOMEM;
	return batch->out;
}

/* After a failure, the file is cut back to what it was. */
static void write_batch(struct trace *trace, struct batch *batch)
{
	const size_t ending = trace->is_regular ? sizeof(ENDING) - 1 : 0;

	fwrite(ENDING, 1, ending, batch->out);
	trace->failure = fclose(batch->out) ? ENOMEM : write_all(trace, batch->text, batch->size);
	if (!trace->failure)
		trace->size += (off_t)(batch->size - ending);
	else if (trace->size && ending && !ftruncate(trace->fd, trace->size + (off_t)ending))
		write_all(trace, ENDING, ending);
	free(batch->text);
}

/* Room is kept to end every call that is open. */
static bool has_room(const struct trace *trace, const struct batch *batch)
{
	return trace->size + ftell(batch->out) + ENTRY_BYTES_MAX +
		       (trace->open_slices + 1) * END_BYTES_MAX <=
	       (size_t)TRACE_MIB_MAX << 20;
}

static bool count_slice(struct trace *trace, struct track *track,
			const struct call_log_entry *entry)
{
	const int change = (entry->kind == CALL_LOG_BEGIN) - (entry->kind == CALL_LOG_END);
	struct open_slices *open =
		map__get_id(&track->threads, entry->tid)
			?: map__add_id(&track->threads, entry->tid, sizeof(*open));

	if (!open)
		return false;
	open->tid = entry->tid;
	open->count += change;
	trace->open_slices += change;
	track->latest_ns = MAX(track->latest_ns, entry->time_ns + entry->duration_ns);
	return true;
}

static void end_slices(const struct track *track, FILE *out)
{
	map__for_each(const struct open_slices, open, &track->threads) {
		for (size_t i = 0; i < open->count; i++) {
			fprintf(out, ",\n{\"ph\":\"E\",\"pid\":%u,\"tid\":%u", track->pid,
				open->tid);
			add_time("ts", track->latest_ns, out);
			fputs(",\"args\":{\"end\":\"the timeline is full\"}}", out);
		}
	}
}

/* Ends every open call, and leaves an instant event that says why. */
static void end_at_limit(struct trace *trace, const struct track *latest, FILE *out)
{
	for (struct track *track = trace->tracks; track; track = track->next)
		end_slices(track, out);
	fprintf(out, ",\n{\"ph\":\"i\",\"s\":\"g\",\"pid\":%u,\"tid\":%u", latest->pid,
		latest->pid);
	add_time("ts", latest->latest_ns, out);
	fprintf(out, ",\"name\":\"the timeline ends at its limit of %d MiB\"}", TRACE_MIB_MAX);
	trace->is_full = true;
}

/* Adds a batch of the entries that were taken, from `first` on. Returns the index of the next. */
static size_t add_entries(struct trace *trace, struct track *track, size_t first,
			  struct batch *batch)
{
	const size_t end = MIN(first + ENTRIES_A_WRITE, trace->taken.count);

	for (size_t i = first; i < end && !trace->is_full; i++) {
		if (has_room(trace, batch) && count_slice(trace, track, &trace->taken.items[i]))
			add_entry(track->pid, &trace->taken.items[i], batch->out);
		else
			end_at_limit(trace, track, batch->out);
	}
	return end;
}

static void write_track(struct trace *trace, struct track *track)
{
	struct batch batch;

	if (!track->named && begin_batch(trace, &batch)) {
		fprintf(batch.out, "%s\n{\"ph\":\"M\",\"pid\":%u", trace->has_entries ? "," : "",
			track->pid);
		add_name("process", track->command, batch.out);
		write_batch(trace, &batch);
		track->named = trace->has_entries = true;
	}
	call_log__take(&track->log, &trace->taken);
	for (size_t done = 0; done < trace->taken.count && begin_batch(trace, &batch);) {
		done = add_entries(trace, track, done, &batch);
		write_batch(trace, &batch);
	}
	/* Gives back the memory of a burst, or of a process that has ended. */
	if (trace->taken.count <= trace->taken.capacity / 8)
		array__free(&trace->taken);
}

static void write_entries(struct trace *trace)
{
	for (struct track *track = trace->tracks; track; track = track->next)
		write_track(trace, track);
	trace->rounds++;
}

static void *stream(void *context)
{
	struct trace *trace = context;

	while (!__atomic_load_n(&trace->closing, __ATOMIC_ACQUIRE)) {
		write_entries(trace);
		nanosleep(&(struct timespec){ .tv_nsec = WRITE_EVERY_NS }, NULL);
	}
	write_entries(trace);
	if (!trace->is_regular && !trace->failure)
		trace->failure = write_all(trace, ENDING, sizeof(ENDING) - 1);
	return NULL;
}

struct trace *trace__open(FILE *file)
{
	struct trace *trace = calloc(1, sizeof(*trace));
	struct stat status;
	struct batch batch;

	if (!trace)
		return NULL;
	trace->fd = fileno(file);
	trace->is_regular = !fstat(trace->fd, &status) && S_ISREG(status.st_mode);
	if (begin_batch(trace, &batch)) {
		fputc('[', batch.out);
		write_batch(trace, &batch);
	}
	errno = trace->failure ?: worker__start(&trace->thread, stream, trace);
	if (!errno)
		return trace;
	free(trace);
	return NULL;
}

struct call_log *trace__add(struct trace *trace, uint32_t pid, const char *command)
{
	const size_t size = strlen(command) + 1;
	struct track *track = calloc(1, sizeof(*track) + size);

	if (!track)
		return NULL;
	pthread_mutex_init(&track->log.lock, NULL);
	track->pid = pid;
	memcpy(track->command, command, size);
	while (!atomic_compare_exchange_weak(&trace->tracks, &track->next, track))
		continue;
	return &track->log;
}

void trace__catch_up(const struct trace *trace)
{
	const uint64_t end_ns = trace->is_regular ? UINT64_MAX : clock__now() + CATCH_UP_NS_MAX;
	const uint64_t wanted = trace->rounds + 2; /* the one under way may have missed some */

	while (trace->rounds < wanted && !trace->is_full && clock__now() < end_ns)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
}

bool trace__is_full(const struct trace *trace)
{
	return trace->is_full;
}

int trace__close(struct trace *trace)
{
	int failure;

	__atomic_store_n(&trace->closing, true, __ATOMIC_RELEASE);
	pthread_join(trace->thread, NULL);
	failure = trace->failure;
	array__free(&trace->taken);
	for (struct track *track = trace->tracks, *next; track; track = next) {
		next = track->next;
		array__free(&track->log.entries);
		map__clear(&track->threads, free);
		pthread_mutex_destroy(&track->log.lock);
		free(track);
	}
	free(trace);
	errno = failure;
	return failure ? -1 : 0;
}
