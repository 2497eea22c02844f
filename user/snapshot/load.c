/*
 * Loads a saved report. The file may hold anything, so each member is checked against the schema.
 */
#include "snapshot/snapshot.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/command_line.h"
#include "base/error.h"
#include "base/text.h"
#include "snapshot/document.h"
#include "snapshot/schema.h"

struct reader {
	struct execprof_snapshot *snapshot;
	char place[128];      /* such as methods[2].calls */
	const char *expected; /* what should have been there, after a failure */
};

static bool refuse(struct reader *reader, const char *expected)
{
	reader->expected = expected;
	return false;
}

/* Extends `place`, and returns the length to cut it back to. */
#define descend(reader, ...)                                                                       \
	({                                                                                         \
		const size_t before = strlen((reader)->place);                                     \
		text__append((reader)->place, sizeof((reader)->place), __VA_ARGS__);               \
		before;                                                                            \
	})

/* Some tools save every number as a real. */
static bool is_count(const json_t *json, uint64_t limit, uint64_t *count)
{
	const double real = json_number_value(json);

	if (json_is_integer(json))
		*count = json_integer_value(json);
	else if (json_is_real(json) && real >= 0 && real < 0x1p63 && real == (double)(uint64_t)real)
		*count = (uint64_t)real;
	else
		return false;
	return *count <= limit;
}

static bool read_buckets(struct reader *reader, const json_t *buckets, struct histogram *histogram)
{
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		const json_t *bucket = json_array_get(buckets, i);
		uint64_t low_ns, calls;

		if (!is_count(json_array_get(bucket, 0), INT64_MAX, &low_ns) ||
		    !is_count(json_array_get(bucket, 2), INT64_MAX, &calls))
			return false;
		reader->snapshot->incomplete |= !histogram__fill(histogram, low_ns, calls);
	}
	return json_is_array(buckets);
}

static bool read_histogram(struct reader *reader, const json_t *json, struct histogram **out)
{
	struct histogram *histogram = snapshot__check(reader->snapshot, calloc(1, sizeof(**out)));
	json_t *buckets;
	bool good;

	*out = histogram;
	if (!histogram)
		return false;
	buckets = document__buckets(json);
	good = is_count(json_object_get(json, "sum_ns"), INT64_MAX, &histogram->sum) &&
	       read_buckets(reader, buckets, histogram);
	json_decref(buckets);
	return good || refuse(reader, "sum_ns and buckets of [low_ns, high_ns, calls]");
}

static bool read_table(struct reader *reader, const json_t *json, uint64_t *table)
{
	for (*table = 0; *table < TABLES; ++*table) {
		if (!text__compare(json_string_value(json), schema_tables[*table]))
			return true;
	}
	return refuse(reader, "components, methods, cuda or modules");
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the schema */

static bool read_record(struct reader *reader, const struct field *fields, const json_t *json,
			void *record);

static bool read_list(struct reader *reader, const struct field *field, const json_t *json,
		      struct records *list)
{
	if (!json_is_array(json))
		return refuse(reader, "an array");
	for (size_t i = 0; i < json_array_size(json); i++) {
		const size_t length = descend(reader, "[%zu]", i);
		void *record = snapshot__check(reader->snapshot, records__add(list, field->size));

		if (!record ||
		    !read_record(reader, field->members, json_array_get(json, i), record))
			return false;
		reader->place[length] = '\0';
	}
	return true;
}

static bool read_value(struct reader *reader, const struct field *field, const json_t *json,
		       void *record)
{
	void *value = field__in(field, record);
	uint64_t id;

	switch (field->type) {
	case FIELD_NUMBER:
		return is_count(json, INT64_MAX, value) || refuse(reader, "a whole number from 0");
	case FIELD_ID:
		if (!is_count(json, UINT32_MAX, &id))
			return refuse(reader, "a whole number from 0, of 32 bits");
		*(uint32_t *)value = id;
		return true;
	case FIELD_FLAG:
		*(bool *)value = json_is_true(json);
		return json_is_boolean(json) || refuse(reader, "true or false");
	case FIELD_TEXT:
		*(const char **)value = snapshot__keep(reader->snapshot, json_string_value(json));
		return json_is_string(json) || refuse(reader, "a string");
	case FIELD_TABLE:
		return read_table(reader, json, value);
	case FIELD_FRACTION:
		*(double *)value = json_number_value(json);
		return json_is_number(json) || refuse(reader, "a number");
	case FIELD_HISTOGRAM:
		return read_histogram(reader, json, value);
	case FIELD_OBJECT:
		return read_record(reader, field->members, json, record);
	default:
		return read_list(reader, field, json, value);
	}
}

static bool read_field(struct reader *reader, const struct field *field, const json_t *json,
		       void *record)
{
	const bool lacking = !json && field->traits & ADDED;
	const bool null = lacking || json_is_null(json);

	if (field->traits & NULL_IF) /* fields may share a flag */
		*((bool *)record + field->flag) |= null;
	if (field->traits & NULL_UNLESS)
		*((bool *)record + field->flag) = !null;
	if (null && field->type == FIELD_FRACTION)
		*(double *)field__in(field, record) = -1;
	if (lacking || (null && field->traits & (OR_NULL | NULL_IF | NULL_UNLESS)))
		return true;
	return read_value(reader, field, json, record);
}

/* Members that are not in the schema are a later version's, and are passed over. */
static bool read_record(struct reader *reader, const struct field *fields, const json_t *json,
			void *record)
{
	if (!fields->name[0])
		return read_field(reader, fields, json, record);
	if (!json_is_object(json))
		return refuse(reader, "an object");
	for (const struct field *field = fields; field->name; field++) {
		const size_t length = descend(reader, ".%s", field->name);

		if (!read_field(reader, field, json_object_get(json, field->name), record))
			return false;
		reader->place[length] = '\0';
	}
	return true;
}

/* NOLINTEND(misc-no-recursion) */

/*
 * Checks the rows, and gives them sort keys that keep their order: the original keys are not saved.
 */
static bool complete_table(struct reader *reader, enum execprof_table table)
{
	const struct execprof_snapshot *snapshot = reader->snapshot;
	uint64_t rank_ns = 0;

	for (size_t i = snapshot->tables[table].count; i--;) {
		struct snapshot_row *entry = &snapshot->tables[table].items[i];
		const struct execprof_row *row = &entry->row;
		const size_t length = descend(reader, ".%s[%zu]", schema_tables[table], i);
		uint64_t ns = row->total_ns;

		if (row->settled.status)
			ns = row->settled.estimated ? row->settled.estimate_ns
						    : row->settled.low_ns;
		entry->rank_ns = rank_ns = MAX(rank_ns + 1, ns);
		if (entry->by_process.count != snapshot->processes.count)
			return refuse(reader, "a by_process with an entry for each process");
		if ((entry->durations ? entry->durations->count : 0) != row->calls)
			return refuse(reader, "a histogram of as many calls as the row has");
		if (entry->durations) {
			entry->durations->min = row->min_ns;
			entry->durations->max = row->max_ns;
		}
		reader->place[length] = '\0';
	}
	return true;
}

static bool check_lists(struct reader *reader)
{
	const struct execprof_snapshot *snapshot = reader->snapshot;
	const size_t processes = MAX(snapshot->processes.count, 1);

	array__for_each(branch, &snapshot->tree) {
		if (branch->nested && branch->parent >= (size_t)(branch - snapshot->tree.items)) {
			descend(reader, ".tree[%td].parent", branch - snapshot->tree.items);
			return refuse(reader, "the index of an earlier branch");
		}
	}
	array__for_each(frame, &snapshot->stacks) {
		if (frame->nested && frame->parent >= (size_t)(frame - snapshot->stacks.items)) {
			descend(reader, ".stacks[%td].parent", frame - snapshot->stacks.items);
			return refuse(reader, "the index of an earlier frame");
		}
	}
	array__for_each(group, &snapshot->groups) {
		if (group->members.count > SNAPSHOT_MEMBERS_MAX) {
			descend(reader, ".groups[%td].members", group - snapshot->groups.items);
			return refuse(reader, "fewer");
		}
	}
	descend(reader, ".process");
	array__for_each(request, &snapshot->slowest) {
		if (request->process >= processes)
			return refuse(reader, "an index of processes, in each slow request");
	}
	array__for_each(thread, &snapshot->threads) {
		if (thread->process >= processes)
			return refuse(reader, "an index of processes, in each thread");
	}
	return true;
}

static void redact(struct execprof_snapshot *snapshot, const char **command)
{
	char text[SNAPSHOT_TEXT_MAX];

	if (!*command || !strcmp(*command, SEVERAL_COMMANDS))
		return;
	command_line__redact_text(text, sizeof(text), *command);
	*command = snapshot__keep(snapshot, text);
}

/* Reports without a `modules` member hold whole command lines, which may have secrets. */
static void complete_old_report(struct execprof_snapshot *snapshot)
{
	if (!snapshot->lacks_modules)
		return;
	redact(snapshot, &snapshot->overview.command);
	array__for_each(process, &snapshot->processes) {
		process->lacks_modules = true;
		redact(snapshot, &process->command);
	}
}

static int read_snapshot(struct execprof_snapshot *snapshot, const json_t *document,
			 const char *path, struct execprof_error *error)
{
	struct reader reader = { snapshot };
	uint64_t version;
	bool good;

	if (!is_count(json_object_get(document, "schema"), INT64_MAX, &version) || !version ||
	    (version == SCHEMA_VERSION && !json_object_get(document, "health")))
		return error__set(
			error,
			"%s is JSON, but not a report of execprof-bpf; save one with --format json",
			path);
	if (version > SCHEMA_VERSION)
		return error__set(error,
				  "%s has schema %" PRIu64
				  ", and this version reads up to %d; use a newer execprof-bpf",
				  path, version, SCHEMA_VERSION);
	good = read_record(&reader, schema, document, snapshot);
	for (int table = 0; good && table < TABLES; table++)
		good = complete_table(&reader, table);
	if (good && check_lists(&reader)) {
		complete_old_report(snapshot);
		return 0;
	}
	if (!reader.expected)
		return error__no_memory(error);
	return error__set(error, "%s is damaged at %s: expected %s; copy or save it again", path,
			  reader.place + 1, reader.expected);
}

struct execprof_snapshot *snapshot__load(const char *path, struct execprof_error *error)
{
	json_t *document = document__read(path, error);
	struct execprof_snapshot *snapshot;

	if (!document)
		return NULL;
	snapshot = calloc(1, sizeof(*snapshot));
	if (snapshot && read_snapshot(snapshot, document, path, error)) {
		execprof_snapshot__free(snapshot);
		snapshot = NULL;
	} else if (!snapshot || !(snapshot = snapshot__finish(snapshot))) {
		error__no_memory(error);
	}
	json_decref(document);
	return snapshot;
}
