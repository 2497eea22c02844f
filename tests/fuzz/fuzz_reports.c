/*
 * Saved reports, through loading, merging, comparing and every format. An input is tried as the
 * file itself, and then as choices for the members of a report, as the schema lists them.
 */
#include "renderings.h"

#include <jansson.h>
#include <string.h>

#include "base/numbers.h"
#include "snapshot/schema.h"

#define OBJECTS_MAX 96
#define LIST_MAX 4

static const char *const texts[] = {
	"exact",	  "step",    "Painter",		  "E2E execute",
	"component/unet", "unet",    "unet.blocks.5",	  "unet.blocks.5.conv",
	"late",		  "bounded", "unresolved",	  "gpu",
	"uprobe",	  "",	     "\"a\",\\\n\x1b[2J", "=模型\xcc\x81",
	"%s%n",		  NULL,
};

/* The objects that are still to be filled in wait here, the outermost first. */
struct writer {
	struct input *input;
	size_t processes;
	struct pending {
		json_t *object;
		const struct field *fields;
		size_t index; /* in its list */
	} objects[OBJECTS_MAX];
	size_t count;
	bool faulty; /* some members may be of the wrong kind */
};

static json_int_t choose_count(struct input *input)
{
	const uint64_t number = input__number(input);

	return (json_int_t)(number & INT64_MAX);
}

static json_t *new_text(struct input *input)
{
	char text[2 * SNAPSHOT_TEXT_MAX];

	if (!input__rarely(input, 16))
		return json_string(texts[input__choice(input, ARRAY_SIZE(texts) - 1)]);
	input__text(input, texts, text, sizeof(text));
	return json_string(text) ?: json_string("?");
}

static json_t *new_histogram(struct input *input, json_int_t calls)
{
	json_t *buckets = json_array();

	for (int left = 3; calls; left--) {
		const json_int_t part = left ? 1 + choose_count(input) % calls : calls;
		const json_int_t low_ns = choose_count(input);

		json_array_append_new(buckets, json_pack("[III]", low_ns, low_ns, part));
		calls -= part;
	}
	return json_pack("{sIso}", "sum_ns", choose_count(input), "buckets", buckets);
}

/* NULL if there are too many. */
static json_t *new_record(struct writer *writer, const struct field *fields, size_t index)
{
	if (!fields->name[0])
		return new_text(writer->input);
	if (writer->count == OBJECTS_MAX)
		return NULL;
	writer->objects[writer->count] = (struct pending){ json_object(), fields, index };
	return writer->objects[writer->count++].object;
}

static json_t *new_list(struct writer *writer, const struct field *field)
{
	const size_t count = strstr(field->name, "process")
				     ? writer->processes
				     : input__choice(writer->input, LIST_MAX);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, new_record(writer, field->members, i));
	return list;
}

/* An index is refused unless it is in range, which chance would seldom make it. */
static json_t *new_number(struct writer *writer, const struct pending *record, const char *name)
{
	const json_int_t number = choose_count(writer->input);

	if (!strcmp(name, "process"))
		return json_integer(number % (json_int_t)(writer->processes ?: 1));
	if (!strcmp(name, "parent"))
		return record->index ? json_integer(number % (json_int_t)record->index)
				     : json_null();
	return json_integer(number);
}

static json_t *new_fault(struct input *input)
{
	static const char *const faults[] = { "null", "-1",	    "0.5",    "1e300", "3.0",
					      "3",    "4294967296", "true",   "\"\"",  "[]",
					      "[[]]", "{}",	    "missing" };

	return json_loads(input__pick(input, faults), JSON_DECODE_ANY, NULL);
}

static json_t *new_value(struct writer *writer, const struct pending *record,
			 const struct field *field)
{
	const json_int_t calls =
		json_integer_value(json_object_get(record->object, "calls")) & INT64_MAX;
	struct input *input = writer->input;

	if (writer->faulty && input__rarely(input, 32))
		return new_fault(input);
	if (field->traits & (OR_NULL | NULL_IF | NULL_UNLESS) &&
	    !(field->type == FIELD_HISTOGRAM && calls) && input__rarely(input, 3))
		return json_null();
	switch (field->type) {
	case FIELD_NUMBER:
		return new_number(writer, record, field->name);
	case FIELD_ID:
		return json_integer((uint32_t)input__number(input));
	case FIELD_FLAG:
		return json_boolean(input__rarely(input, 2));
	case FIELD_TEXT:
		return new_text(input);
	case FIELD_TABLE:
		return json_string(schema_tables[input__choice(input, TABLES)]);
	case FIELD_FRACTION:
		return json_real((double)(int64_t)input__number(input) / 64);
	case FIELD_HISTOGRAM:
		return new_histogram(input, calls);
	case FIELD_OBJECT:
		return new_record(writer, field->members, 0);
	default:
		return new_list(writer, field);
	}
}

/* As an editor may have saved it, or a full disk. `text` is ASCII. */
static struct execprof_snapshot *load_mangled(const char *text, struct input *input)
{
	static const char *const marks[] = { "", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff" };
	const char *mark = input__pick(input, marks);
	const size_t width = strlen(mark) == 2 ? 2 : 1, low = strlen(mark) + (mark[0] == '\xfe');
	size_t size = strlen(mark) + width * strlen(text);
	char *bytes = calloc(size + 1, 1);
	struct execprof_snapshot *snapshot;

	require(bytes);
	memcpy(bytes, mark, strlen(mark) + 1);
	for (size_t i = 0; text[i]; i++)
		bytes[low + i * width] = text[i];
	for (size_t count = input__choice(input, 3); count; count--)
		bytes[input__choice(input, size)] = (char)input__byte(input);
	size -= input__rarely(input, 4) ? input__choice(input, size) : 0;
	snapshot = renderings__load(bytes, size);
	free(bytes);
	return snapshot;
}

static struct execprof_snapshot *invent(struct input *input)
{
	struct writer writer = { input, input__choice(input, LIST_MAX) };
	json_t *document = new_record(&writer, schema, 0);
	struct execprof_snapshot *snapshot;
	uint8_t mangling[16] = { 0 };
	char *text;

	writer.faulty = input__rarely(input, 8);
	input__fill(input, mangling, input__rarely(input, 8) ? sizeof(mangling) : 0);
	json_object_set_new(document, "schema", json_integer(SCHEMA_VERSION));
	for (const struct pending *record = writer.objects; record < writer.objects + writer.count;
	     record++) {
		for (const struct field *field = record->fields; field->name; field++)
			json_object_set_new(record->object, field->name,
					    new_value(&writer, record, field));
	}
	text = json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII);
	require(text);
	snapshot =
		load_mangled(text, &(struct input){ mangling, mangling[0] ? sizeof(mangling) : 0 });
	require(snapshot || mangling[0] || writer.faulty || writer.count == OBJECTS_MAX);
	json_decref(document);
	free(text);
	return snapshot;
}

static uint64_t calls_in(const struct execprof_snapshot *snapshot)
{
	uint64_t calls = 0;

	for (int table = 0; table < TABLES; table++) {
		array__for_each(entry, &snapshot->tables[table])
			add_to(&calls, entry->row.calls);
	}
	return calls;
}

static void check_pair(const struct execprof_snapshot *a, const struct execprof_snapshot *b,
		       struct input *input)
{
	const struct execprof_snapshot *const parts[] = { a, b };
	struct execprof_snapshot *sum = snapshot__merge(parts, NULL, 2);
	struct execprof_snapshot *of_files =
		snapshot__merge(parts, (const char *[]){ "a", "b" }, 2);
	uint64_t calls = calls_in(a);

	renderings__check(a, input);
	renderings__check(sum, input);
	add_to(&calls, calls_in(b));
	require(calls_in(sum) == calls);
	renderings__check(of_files, input);
	if (of_files->processes.count == sum->processes.count)
		require(a != b && calls_in(of_files) == calls);
	else
		require(calls_in(of_files) == calls_in(a) || calls_in(of_files) == calls_in(b));
	execprof_snapshot__free(of_files);
	renderings__check_diff(a, b, input);
	renderings__check_diff(sum, a, input);
	execprof_snapshot__free(sum);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* Neither report's choices move when the other's change. */
	struct input first = { bytes, size }, second = { bytes + size / 2, size - size / 2 };
	struct execprof_snapshot *a = renderings__load(bytes, size) ?: invent(&first);
	struct execprof_snapshot *b = a ? invent(&second) : NULL;

	if (a)
		check_pair(a, b ?: a, &(struct input){ bytes, size });
	execprof_snapshot__free(a);
	execprof_snapshot__free(b);
	return 0;
}
