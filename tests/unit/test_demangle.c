/* Rust's names, and C++ names that refer back to themselves and so are far longer than they look.
 */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "target/symbols.h"

/* Of f(A<B<int, int>, ...>), where each further argument is a B of twice the one before. */
static const char *doubling_name(bool in_pack, size_t doublings)
{
	static const char parts[] = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	static char name[1024];

	snprintf(name, sizeof(name), "_Z1f%s1AI1BIiiE", in_pack ? "Dp" : "");
	for (size_t i = 0; i < doublings; i++)
		text__append(name, sizeof(name), "S0_IS%c_S%c_E", parts[i], parts[i]);
	text__append(name, sizeof(name), "E");
	return name;
}

static void a_name_is_cut_where_the_room_ends(void **state)
{
	char out[32];

	assert_true(symbols__demangle(doubling_name(false, 35), true, out, sizeof(out)));
	assert_string_equal(out, "f(A<B<int, int>, B<B<int, int>,");
}

static void so_is_one_that_is_not_ascii(void **state)
{
	char name[1024], out[8];

	snprintf(name, sizeof(name), "%s", doubling_name(false, 35));
	*strchr(name, 'B') = '\xe9';
	assert_true(symbols__demangle(name, true, out, sizeof(out)));
	assert_string_equal(out, "f(A<\xe9<i");
}

static void an_endless_pack_is_no_name(void **state)
{
	char out[SYMBOL_NAME_MAX];

	assert_false(symbols__demangle(doubling_name(true, 35), true, out, sizeof(out)));
	assert_true(symbols__demangle(doubling_name(true, 2), true, out, sizeof(out)));
	assert_true(symbols__demangle("_Z1fIJilEEvDpT_", true, out, sizeof(out)));
	assert_string_equal(out, "f<int, long>(int, long)");
}

static void rust_has_two_manglings(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN10tokenizers6encode17h0123456789abcdefE", "tokenizers::encode" },
		{ "_ZN44_$LT$app..Bpe$u20$as$u20$app..part..Tool$GT$3run17h0123456789abcdefE.llvm.7",
		  "<app::Bpe as app::part::Tool>::run" },
		{ "_RNvNtCs1234_10tokenizers6models6encode", "tokenizers::models::encode" },
		{ "_RNCNvCs1234_3app4main0B3_", "app::main::{closure#0}" },
		{ "_ZN5model5Layer7forwardEl", "model::Layer::forward" },
	};
	char out[SYMBOL_NAME_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(symbols__demangle(cases[i][0], false, out, sizeof(out)));
		assert_string_equal(out, cases[i][1]);
	}
	assert_true(symbols__demangle("_RNvNtCs1234_3appu8gdel_5qa4main", false, out, 7));
	assert_string_equal(out, "app::g");
	assert_false(symbols__demangle("_RTLD_global", false, out, sizeof(out)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_cut_where_the_room_ends),
		cmocka_unit_test(so_is_one_that_is_not_ascii),
		cmocka_unit_test(an_endless_pack_is_no_name),
		cmocka_unit_test(rust_has_two_manglings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
