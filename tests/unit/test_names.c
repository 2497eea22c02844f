/* Patterns, near matches, and text from the target. */
#include "unit.h"

#include <jansson.h>
#include <locale.h>
#include <string.h>

#include "base/text.h"
#include "presets/presets.h"
#include "native/match.h"

static struct patterns patterns;

static int tear_down(void **state)
{
	patterns__free(&patterns);
	return 0;
}

static struct pattern *parse(const char *text)
{
	struct execprof_error error;

	patterns__free(&patterns);
	assert_int_equal(
		patterns__parse(&patterns, PATTERN_NATIVE, (const char *[]){ text, NULL }, &error),
		0);
	return patterns.list.items;
}

static void patterns_split_around_cxx_punctuation(void **state)
{
	static const char *const cases[][4] = {
		{ "f", "", "f", "" },
		{ "lib.so:f=g h", "lib.so", "f", "g h" },
		{ "a::b::c", "", "a::b::c", "" },
		{ "lib:a::b=x:y", "lib", "a::b", "x:y" },
		{ "T::operator==", "", "T::operator==", "" },
		{ "T::operator=(T const&)", "", "T::operator=(T const&)", "" },
		{ "T::operator+==add", "", "T::operator+=", "add" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct pattern *pattern = parse(cases[i][0]);

		assert_string_equal(pattern->scope ? pattern->scope : "", cases[i][1]);
		assert_string_equal(pattern->name, cases[i][2]);
		assert_string_equal(pattern->label ? pattern->label : "", cases[i][3]);
	}
}

static void a_library_has_many_names(void **state)
{
	static const char *const names[] = { "libfoo.so.1:f", "libfoo.so:f", "libfoo:f",
					     "foo:f",	      "libf*:f",     "/opt/*:f" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_true(pattern__names_library(parse(names[i]), "/opt/libfoo.so.1"));
		assert_true(pattern__names_library(parse(names[i]), "/opt/libfoo.so.1 (deleted)"));
		assert_false(pattern__names_library(parse(names[i]), "/usr/libxfoo.so.1"));
	}
	assert_false(pattern__names_library(parse("libc:f"), "/usr/libcuda.so.1"));
}

static void symbols_match_by_any_spelling(void **state)
{
	static const char *const cases[][3] = {
		{ "ns::run", "_ZN2ns3runEi", "ns::run" },
		{ "ns::run(int)", "_ZN2ns3runEi", "ns::run(int)" },
		{ "ns::run(long)", "_ZN2ns3runEi", "" },
		{ "_ZN2ns*", "_ZN2ns3runEi", "_ZN2ns3runEi" },
		{ "ns::run", "_ZN2ns3runEi.constprop.0", "ns::run" },
		{ "*", "_ZN2ns3runEi.cold", "" },
		{ "run*", "run.part.0", "" },
		{ "ns::name", "_ZN2ns4nameB5cxx11Ev", "ns::name" },
		{ "std::terminate", "_ZSt9terminatev", "std::terminate" },
		{ "operator new", "_Znwm", "operator new" },
		{ "operator new[]", "_Znam", "operator new[]" },
		{ "T::~T", "_ZN1TD2Ev", "T::~T" },
	};
	char spelling[SYMBOL_NAME_MAX];
	struct native_matcher matcher;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		native_matcher__init(&matcher, parse(cases[i][0]));
		assert_string_equal(
			native_matcher__match(&matcher, cases[i][1], spelling) ? spelling : "",
			cases[i][2]);
	}
}

static void the_nearest_names_come_first(void **state)
{
	static const char *const names[] = { "Walker.steps", "unrelated",   "Worker.step",
					     "Worker.stop",  "Worker.step", "Other.stpe" };
	struct suggestions near = { 0 };
	char text[256];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const int distance = suggest__distance("worker.ste", names[i]);

		if (distance >= 0)
			suggestions__offer(&near, distance, names[i]);
	}
	suggestions__format(&near, text, sizeof(text));
	assert_string_equal(text, "Worker.step or Worker.stop");
	assert_int_equal(suggest__distance("Wrker.*", "Worker.anything"), 1);
}

static void escaped_text_is_always_printable_utf8(void **state)
{
	char raw[24], once[32], twice[32];

	for (uint64_t round = 0, seed = 3; round < 50000; round++) {
		const size_t size = 4 + random_next(&seed) % (sizeof(once) - 4);
		json_t *valid;

		for (size_t i = 0; i < sizeof(raw); i++)
			raw[i] = (char)(random_next(&seed) | (round % 2 ? 0x80 : 0));
		raw[random_next(&seed) % sizeof(raw)] = '\0';
		text__escape(once, size, raw);
		valid = json_string(once);
		assert_non_null(valid);
		json_decref(valid);
		assert_in_range(strlen(once), 0, size - 1);
		for (const unsigned char *c = (unsigned char *)once; *c; c++)
			assert_true(*c >= ' ' && *c != 0x7f && !(*c == 0xc2 && c[1] < 0xa0));
		text__escape(twice, size, once);
		assert_string_equal(twice, once);
	}
	text__escape(once, 8, "abc\xc3\xa9 and more");
	assert_string_equal(once, "abc...");
}

static void wide_characters_take_two_columns(void **state)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	assert_int_equal(text__width("a模型"), 5);
	assert_int_equal(text__fit("a模型", 4), strlen("a模"));
}

static void shortened_text_fits_and_keeps_whole_characters(void **state)
{
	const char *text = "a模型b模e\u0301型_end";
	char out[64], escaped[64];

	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int columns = 0; columns <= text__width(text); columns++) {
		for (int keep_end = 0; keep_end < 2; keep_end++) {
			text__shorten(out, sizeof(out), text, columns, "…", keep_end);
			text__escape(escaped, sizeof(escaped), out);
			assert_string_equal(escaped, out);
			assert_in_range(text__width(out) + 1, columns, columns + 1);
		}
	}
	assert_string_equal(out, text);
	text__shorten(out, sizeof(out), "component/unet", 10, "~", true);
	assert_string_equal(out, "com~t/unet");
	text__shorten(out, 6, text, 80, "~", true); /* the room runs out before the columns do */
	assert_string_equal(out, "a模");
}

static void every_listed_preset_loads_by_its_name(void **state)
{
	struct execprof_error error;
	char names[512], *rest = names;
	int count = 0;

	presets__names(names, sizeof(names));
	for (const char *name; (name = strsep(&rest, ",")); count++) {
		struct presets presets = { 0 };

		name += *name == ' ';
		assert_int_equal(presets__load(&presets,
					       &(struct execprof_options){ .preset = name },
					       &error),
				 0);
		if (count >= 2)
			assert_string_equal(presets.list.items[0]->name, name);
		presets__free(&presets);
	}
	assert_true(count > 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_split_around_cxx_punctuation),
		cmocka_unit_test(a_library_has_many_names),
		cmocka_unit_test(symbols_match_by_any_spelling),
		cmocka_unit_test(every_listed_preset_loads_by_its_name),
		cmocka_unit_test(the_nearest_names_come_first),
		cmocka_unit_test(escaped_text_is_always_printable_utf8),
		cmocka_unit_test(wide_characters_take_two_columns),
		cmocka_unit_test(shortened_text_fits_and_keeps_whole_characters),
	};

	return cmocka_run_group_tests(tests, NULL, tear_down);
}
