/* The user's patterns, the names that they meet, and the text that is shown of either. */
#include "fuzz.h"

#include <string.h>

#include "base/text.h"
#include "native/match.h"
#include "presets/preset.h"

#define TEXT_MAX 1200

static const char *const words[] = {
	":",
	"::",
	"=",
	"*",
	"?",
	"[",
	"]",
	"[!a-z]",
	"[[:alpha:]]",
	"\\",
	".",
	"/",
	"(",
	">",
	"operator==",
	"lib",
	"libfoo.so.1",
	" (deleted)",
	"__main__",
	"Worker.step",
	"ns::run",
	"_ZN2ns3runEi",
	".cold",
	".constprop.0",
	"\x1b[2J",
	"\xc3\xa9",
	"\xe6\xa8\xa1",
	"\xf0\x9f\x98\x80",
	"\xcc\x81",
	"\xe2\x80\xae", /* NOLINT(misc-misleading-bidirectional) */
	"\xc2\x9b",
	"\xc0\x80",
	"\xed\xa0\x80",
	"\xf4\x90\x80\x80",
	"\xe6\xa8",
	NULL,
};

/* So that ASan knows where it ends. */
static char *new_room(size_t size)
{
	char *room = malloc(size);

	require(room);
	return room;
}

static char *new_text(struct input *input)
{
	char text[TEXT_MAX];

	input__text(input, words, text, sizeof(text));
	return memcpy(new_room(strlen(text) + 1), text, strlen(text) + 1);
}

static void check_columns(const char *text, struct input *input)
{
	const size_t size = 1 + input__choice(input, TEXT_MAX);
	const int columns = input__byte(input);
	const size_t fitting = text__fit(text, columns);
	char *out = new_room(size);

	require(fitting <= strlen(text) && text__is_safe(text + fitting, false));
	require((text__width(text) <= columns) == !text[fitting]);
	text__shorten(out, size, text, columns, "…", input__rarely(input, 2));
	require(text__is_safe(out, false) && text__width(out) <= columns);
	free(out);
}

static void check_escaping(const char *raw, struct input *input)
{
	const size_t size = 1 + input__choice(input, TEXT_MAX);
	char *once = new_room(size), *twice = new_room(size);

	text__escape(once, size, raw);
	require(text__is_safe(once, false));
	if (text__is_safe(raw, false) && strlen(raw) < size)
		require(!strcmp(once, raw));
	text__escape(twice, size, once);
	require(!strcmp(twice, once));
	text__append(twice, size, "%s and %s", raw, raw);
	require(text__is_safe(twice, false) && !strncmp(twice, once, strlen(once)));
	check_columns(once, input);
	free(once);
	free(twice);
}

static void check_encoding(uint32_t code_point)
{
	char text[5] = { 0 };

	require(text__encode(text, code_point) < sizeof(text));
	if (code_point >= 0xe000 && code_point <= 0x10ffff)
		require(text__is_safe(text, false));
}

static void offer(struct pattern *pattern, const char *name)
{
	const int distance = suggest__distance(pattern->name, name);
	const struct suggestions *near = &pattern->near;
	char spelling[SYMBOL_NAME_MAX];
	struct native_matcher matcher;

	require(glob__matches(name, name) && distance >= -1);
	if (distance >= 0)
		suggestions__offer(&pattern->near, distance, name);
	native_matcher__init(&matcher, pattern);
	if (native_matcher__match(&matcher, name, spelling))
		require(glob__matches(pattern->name, spelling) || !strcmp(pattern->name, name));
	require(pattern__names_library(pattern, name) || pattern->scope);
	require(near->count <= SUGGESTIONS);
	for (size_t i = 1; i < near->count; i++)
		require(near->best[i - 1].distance <= near->best[i].distance);
}

static void check_pattern(struct pattern *pattern, const char *text, struct input *input)
{
	struct execprof_error error;
	char whole[TEXT_MAX];

	snprintf(whole, sizeof(whole), "%s%s%s%s%s", pattern->scope ?: "",
		 pattern->scope ? ":" : "", pattern->name, pattern->label ? "=" : "",
		 pattern->label ?: "");
	require(!strcmp(whole, text) && pattern->name[0]);
	require(pattern->scope ? pattern->scope[0] : pattern->kind == PATTERN_NATIVE);
	require(suggest__distance(pattern->name, pattern->name) >= 0);
	for (int i = 0; i < 2 * SUGGESTIONS; i++) {
		char *name = new_text(input);

		offer(pattern, name);
		free(name);
	}
	pattern->scope_seen = input__rarely(input, 2);
	require(pattern__explain(pattern, input__rarely(input, 2), &error) == -1);
	require(text__is_safe(error.message, false));
}

static void check_file(struct input *input)
{
	static const char *const words[] = {
		"whole py ",
		"\ncomponent native ",
		"\r\nmethod py ",
		"\nname ",
		"a:b",
		"=",
		" = x",
		" #",
		"\xc2\xa0",
		"\nwhole call pipeline.",
		"\nmethod indirect *x.",
		"\npipeline inherits ",
		"\npipeline has ",
		"\nwhen import ",
		NULL,
	};
	struct execprof_error error;
	char text[512] = " ";
	struct preset *preset;

	input__text(input, words, text + input__rarely(input, 2), sizeof(text) - 1);
	preset = preset__parse(strdup(text), "a.preset", &error);
	if (!preset) {
		require(error.usage && text__is_safe(error.message, false));
		return;
	}
	require(preset->request || preset->patterns.list.items->name[0]);
	array__for_each(rule, &preset->rules)
		require(rule->function[0] && preset->request);
	preset__free(preset);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	const enum pattern_kind kind = input__rarely(&input, 2) ? PATTERN_PY : PATTERN_NATIVE;
	char *text = new_text(&input);
	struct patterns patterns = { 0 };
	struct execprof_error error;

	check_escaping(text, &input);
	check_encoding(input__number(&input));
	if (patterns__parse(&patterns, kind, (const char *[]){ text, NULL }, &error))
		require(error.usage && text__is_safe(error.message, false));
	else
		check_pattern(patterns.list.items, text, &input);
	patterns__free(&patterns);
	free(text);
	check_file(&input);
	return 0;
}
