#include "renderings.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "report/report.h"

#define DETAILS_MAX 2 /* rows of each table */

struct capture {
	FILE *out;
	char *text;
	size_t size;
};

/* Jansson would draw one at random, and libFuzzer sees which keys it compares. */
__attribute__((constructor)) static void seed_hashes(void)
{
	json_object_seed(1);
}

static FILE *capture__begin(struct capture *capture)
{
	capture->out = open_memstream(&capture->text, &capture->size);
	require(capture->out);
	return capture->out;
}

/* The caller frees the text. */
static char *capture__end(struct capture *capture)
{
	require(!fclose(capture->out));
	require(strlen(capture->text) == capture->size && text__is_safe(capture->text, true));
	return capture->text;
}

struct execprof_snapshot *renderings__load(const void *bytes, size_t size)
{
	const int fd = file__holding(bytes, size);
	struct execprof_snapshot *snapshot;
	struct execprof_error error;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	snapshot = snapshot__load(path, &error);
	close(fd);
	require(snapshot || (error.message[0] && text__is_safe(error.message, false)));
	return snapshot;
}

static char *written(const struct execprof_snapshot *snapshot, struct report_style style)
{
	struct capture capture;

	require(!report__write(snapshot, style, capture__begin(&capture)));
	return capture__end(&capture);
}

static void check_saving(const struct execprof_snapshot *snapshot, bool in_series)
{
	const struct report_style style = { EXECPROF_JSON, .in_series = in_series };
	char *saved = written(snapshot, style), *again;
	struct execprof_snapshot *loaded = renderings__load(saved, strlen(saved));

	require(loaded);
	again = written(loaded, style);
	require(!strcmp(again, saved));
	execprof_snapshot__free(loaded);
	free(saved);
	free(again);
}

/* Those that only the view shows. */
static void check_sections(const struct execprof_snapshot *snapshot, enum execprof_unit unit)
{
	static const struct glyphs glyphs = { { "1", "2", "3", "4", "5", "6", "7", "█" },
					      { "▁", "b", "c", "d", "e", "f", "g", "h" } };
	static section_fn *const sections[] = { section__overview, section__memory,
						section__tree,	   section__threads,
						section__slowest,  section__stragglers,
						section__modules,  section__functions };
	struct capture capture;
	struct page page;

	page__init(&page, snapshot, unit, &glyphs, SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](&page);
	for (int table = 0; table < TABLES; table++) {
		for (size_t i = 0; i < DETAILS_MAX && i < snapshot->tables[table].count; i++) {
			section__row(&page, &snapshot->tables[table].items[i]);
			section__detail(&page, &snapshot->tables[table].items[i]);
		}
	}
	require(report__page(&page, capture__begin(&capture)));
	free(capture__end(&capture));
}

void renderings__check(const struct execprof_snapshot *snapshot, struct input *input)
{
	const enum execprof_unit unit = input__choice(input, EXECPROF_CYCLES + 1);
	struct capture capture;

	require(snapshot);
	check_saving(snapshot, input__rarely(input, 2));
	free(written(snapshot, (struct report_style){ EXECPROF_TEXT, unit }));
	free(written(snapshot, (struct report_style){ EXECPROF_CSV, unit }));
	free(written(snapshot, (struct report_style){ EXECPROF_FOLDED, unit }));
	if (input__rarely(input, 8))
		free(written(snapshot, (struct report_style){ EXECPROF_HTML, unit }));
	require(!report__metrics(snapshot, 1, true, capture__begin(&capture)));
	free(capture__end(&capture));
	check_sections(snapshot, unit);
}

void renderings__check_diff(const struct execprof_snapshot *a, const struct execprof_snapshot *b,
			    struct input *input)
{
	struct diff diff = { a, b, input__rarely(input, 2) ? DIFF_NO_LIMIT : 0.05 };

	require(diff__compare(&diff));
	require(diff.failures <= diff.compared && diff.compared <= diff.changes.count);
	for (enum execprof_format format = EXECPROF_TEXT; format <= EXECPROF_CSV; format++) {
		struct capture capture;
		json_t *parsed;

		require(!report__diff(&diff, (struct report_style){ format },
				      capture__begin(&capture)));
		capture__end(&capture);
		parsed = format == EXECPROF_JSON ? json_loads(capture.text, 0, NULL) : json_null();
		require(parsed);
		json_decref(parsed);
		free(capture.text);
	}
	diff__free(&diff);
}
