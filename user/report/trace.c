#include "report/trace.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/take.h"
#include "report/report.h"

#define WRITE_EVERY_NS (50 * NS_PER_MS)
#define ENTRIES_A_WRITE 4096
#define ENDING "\n]\n"

struct track {
	struct journal journal;
	struct track *next;
	uint32_t pid;
	bool named;
	char command[];
};

struct trace {
	struct track *_Atomic tracks;
	struct journal_entries taken;
	pthread_t thread;
	bool closing;
	bool has_entries;
	int fd;
	bool is_regular; /* then each write goes over the last one's ending */
	off_t size;	 /* without that */
	int failure;	 /* an errno */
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

static void add_arguments(const struct journal_entry *entry, const char *pipeline, FILE *out)
{
	const struct compile_key *compile = entry->remark.compile;
	const char *const arguments[][2] = {
		{ "pipeline", pipeline },
		{ entry->kind == JOURNAL_BEGIN ? "begin" : "end", entry->remark.text },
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

static void add_entry(uint32_t pid, const struct journal_entry *entry, FILE *out)
{
	static const char phases[] = {
		[JOURNAL_BEGIN] = 'B',
		[JOURNAL_END] = 'E',
		[JOURNAL_WAIT] = 'X',
		[JOURNAL_NAME] = 'M',
	};
	struct row_name name;

	fprintf(out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u", phases[entry->kind], pid,
		entry->tid);
	if (entry->kind == JOURNAL_NAME) {
		add_name("thread", entry->name, out);
		return;
	}
	name = row__name(entry->row);
	add_time("ts", entry->time_ns, out);
	if (entry->kind == JOURNAL_WAIT)
		add_time("dur", entry->duration_ns, out);
	if (entry->kind != JOURNAL_END) {
		fprintf(out, ",\"cat\":\"%s\",", schema_tables[name.table]);
		add_text("name", name.name, out);
	}
	add_arguments(entry, entry->kind == JOURNAL_BEGIN ? name.pipeline : NULL, out);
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
	FILE *out; /* NULL if there is no memory for it, or no point */
	char *text;
	size_t size;
};

static bool begin_batch(struct trace *trace, struct batch *batch)
{
	*batch = (struct batch){ 0 };
	if (!trace->failure && !(batch->out = open_memstream(&batch->text, &batch->size)))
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
	journal__take(&track->journal, &trace->taken);
	for (size_t done = 0; done < trace->taken.count && begin_batch(trace, &batch);) {
		do
			add_entry(track->pid, &trace->taken.items[done], batch.out);
		while (++done < trace->taken.count && done % ENTRIES_A_WRITE);
		write_batch(trace, &batch);
	}
	/* Or else the room of a burst, or of a process that has ended, would stay. */
	if (trace->taken.count <= trace->taken.capacity / 8)
		array__free(&trace->taken);
}

static void write_entries(struct trace *trace)
{
	for (struct track *track = trace->tracks; track; track = track->next)
		write_track(trace, track);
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

struct journal *trace__add(struct trace *trace, uint32_t pid, const char *command)
{
	const size_t size = strlen(command) + 1;
	struct track *track = calloc(1, sizeof(*track) + size);

	if (!track)
		return NULL;
	pthread_mutex_init(&track->journal.lock, NULL);
	track->pid = pid;
	memcpy(track->command, command, size);
	while (!atomic_compare_exchange_weak(&trace->tracks, &track->next, track))
		continue;
	return &track->journal;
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
		array__free(&track->journal.entries);
		pthread_mutex_destroy(&track->journal.lock);
		free(track);
	}
	free(trace);
	errno = failure;
	return failure ? -1 : 0;
}
