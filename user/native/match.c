#include "native/match.h"

#include <ctype.h>
#include <string.h>

#define NEAR_MATCH_TRIES 5000
#define NEAR_MATCH_PIECE 3

/* Words of a demangled name that a mangled name may not spell out, so that it may lack them. */
static const char abbreviated[] =
	"std operator anonymous namespace allocator basic_string basic_istream basic_ostream "
	"basic_iostream char_traits new delete const unsigned bool short int long float double void "
	"non virtual thunk to lambda closure shim";

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

void native_matcher__init(struct native_matcher *matcher, struct pattern *pattern)
{
	const char *at = pattern->name, *end = at + strcspn(at, "(<[\\");

	*matcher = (struct native_matcher){ pattern, "", NEAR_MATCH_TRIES };
	while (at < end) {
		char word[sizeof(matcher->word)];
		int length = 0;

		while (is_word_character(at[length]))
			length++;
		snprintf(word, sizeof(word), "%.*s", length, at);
		if (strlen(word) >= strlen(matcher->word) && !strstr(abbreviated, word))
			memcpy(matcher->word, word, sizeof(word));
		at += length + 1;
	}
}

/* The first dot that stands alone. In Rust's older names, two stand for "::". */
static const char *find_suffix(const char *symbol)
{
	const char *dot = strchr(symbol, '.');

	while (dot && dot[1] == '.')
		dot = strchr(dot + 2, '.');
	return dot;
}

/*
 * Writes the symbol without the suffix of a compiler's whole copy, as in f.constprop.0. False for
 * a piece of a function, f.cold or f.part.0, whose start is not the start of a call.
 */
static bool strip_clone(const char *symbol, char *out)
{
	static const char *const clones[] = { ".constprop.", ".isra.", ".llvm.", ".lto_priv." };
	const char *suffix = find_suffix(symbol);
	size_t length = strlen(symbol);

	if (suffix && (strstr(suffix, ".cold") || strstr(suffix, ".part.")))
		return false;
	for (size_t i = 0; suffix && i < ARRAY_SIZE(clones); i++) {
		if (!strncmp(suffix, clones[i], strlen(clones[i])))
			length = suffix - symbol;
	}
	memcpy(out, symbol, length);
	out[length] = '\0';
	return true;
}

static bool shares_an_end(const char *word, const char *symbol)
{
	const size_t length = strlen(word);

	return length <= NEAR_MATCH_PIECE ||
	       memmem(symbol, strlen(symbol), word, NEAR_MATCH_PIECE) ||
	       strstr(symbol, word + length - NEAR_MATCH_PIECE);
}

static void offer_as_near_match(struct native_matcher *matcher, const char *symbol, char *name)
{
	struct pattern *pattern = matcher->pattern;
	int distance;

	if (!strncmp(symbol, "_Z", 2) || !strncmp(symbol, "_R", 2)) {
		if (!matcher->near_match_tries || !shares_an_end(matcher->word, symbol))
			return;
		matcher->near_match_tries--;
		if (symbols__demangle(symbol, strchr(pattern->name, '('), name, SYMBOL_NAME_MAX))
			symbol = name;
	}
	distance = suggest__distance(pattern->name, symbol);
	if (distance >= 0)
		suggestions__offer(&pattern->near, distance, symbol);
}

bool native_matcher__match(struct native_matcher *matcher, const char *symbol,
			   char spelling[SYMBOL_NAME_MAX])
{
	const char *glob = matcher->pattern->name;
	char plain[SYMBOL_NAME_MAX];

	if (!strip_clone(symbol, plain))
		return false;
	if (strstr(symbol, matcher->word)) {
		if (symbols__demangle(plain, strchr(glob, '('), spelling, SYMBOL_NAME_MAX) &&
		    glob__matches(glob, spelling))
			return true;
		if (glob__matches(glob, plain) || !strcmp(glob, symbol)) {
			/* A glob may match the crate, which only Rust's mangled name has. */
			if (strncmp(plain, "_R", 2) != 0 || !strchr(glob, '*') ||
			    !symbols__demangle(plain, false, spelling, SYMBOL_NAME_MAX))
				memcpy(spelling, plain, strlen(plain) + 1);
			return true;
		}
	}
	if (!matcher->pattern->matched)
		offer_as_near_match(matcher, plain, spelling);
	return false;
}
