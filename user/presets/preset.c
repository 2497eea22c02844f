#include "presets/preset.h"

#include "base/text.h"
#include "presets/parser.h"

#define NO_BREAK_SPACE "\xc2\xa0"

static const char *const kinds[] = { [PATTERN_PY] = "py", [PATTERN_NATIVE] = "native" };

/* The other lines. After its two words, each has a list of so many more, or else sets a flag. */
static const struct setting {
	const char *subject, *verb;
	size_t offset;
	size_t words;
} settings[] = {
#define AT(member) offsetof(struct preset, member)
	{ "when", "import", AT(imports), PRESET_WORDS_MAX },
	{ "pipeline", "inherits", AT(base_classes), PRESET_WORDS_MAX },
	{ "pipeline", "has", AT(marker), 1 },
	{ "pipeline", "configures", AT(reconfigurers), PRESET_WORDS_MAX },
	{ "block", "inherits", AT(block_classes), PRESET_WORDS_MAX },
	{ "components", "in", AT(registries), PRESET_WORDS_MAX },
	{ "components", "named", AT(usual_components), PRESET_WORDS_MAX },
	{ "components", "except", AT(not_components), PRESET_WORDS_MAX },
	{ "components", "are-modules", AT(modules_are_components) },
	{ "option", "components-are-methods", AT(components_are_methods) },
	{ "option", "callees-by-attribute", AT(callees_go_by_attribute) },
	{ "option", "on-request", AT(is_on_request) },
	{ "runtime", "named", AT(runtimes), 1 },
#undef AT
};

static int index_of(const char *const *words, int count, const char *word)
{
	while (count-- && strcasecmp(words[count], word) != 0)
		;
	return count;
}

/* A # within a word is C++'s, as in {lambda()#1}. */
static void cut_comment(char *line)
{
	for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
		if (mark == line || strchr(SPACES, mark[-1]))
			*mark-- = '\0';
	}
}

/* A label is one row, so it has one role, and only one is the whole's. */
static int check_label(const struct parser *parser, const struct pattern *added)
{
	array__for_each(other, &parser->preset->patterns.list) {
		const bool same = other == added || pattern__shares_row(other, added);

		if (same && other->role != added->role)
			return refuse(parser, "%.100s is a %s on line %zu; choose another label",
				      added->label, pattern_roles[other->role], other->line);
		if (!same && other->role == PATTERN_WHOLE && added->role == PATTERN_WHOLE)
			return refuse(
				parser,
				"line %zu has the whole already; make one a method, or give both one label",
				other->line);
	}
	return 0;
}

static int add_pattern(struct parser *parser, enum pattern_role role, enum pattern_kind kind,
		       char *text)
{
	struct pattern *pattern;

	trim(text);
	pattern = patterns__add(&parser->preset->patterns, kind, text, parser->error);
	if (!pattern && !parser->error->usage)
		return -1;
	if (!pattern || !trim(pattern->scope) || !trim(pattern->name) || !trim(pattern->label) ||
	    (text[strlen(text) - 1] == '=' && !strstr(text, "operator")))
		return refuse(parser, "expected %s after %s", pattern_forms[kind], kinds[kind]);
	pattern->role = role;
	pattern->line = parser->line;
	pattern->need = role == PATTERN_WHOLE ? PATTERN_REQUIRED : PATTERN_WANTED;
	free(pattern->option);
	if (asprintf(&pattern->option, "%s:%zu: %s", parser->path, parser->line, text) < 0) {
		pattern->option = NULL;
		return error__no_memory(parser->error);
	}
	parser->pattern = pattern;
	if (check_label(parser, pattern))
		return -1;
	return parser__label(parser, pattern->label, kind == PATTERN_PY && role != PATTERN_WHOLE,
			     &pattern->namer);
}

static int parse_stage(struct parser *parser, enum pattern_role role, char *rest)
{
	const char *word = take_word(&rest);
	const int kind = index_of(kinds, ARRAY_SIZE(kinds), word);

	parser->rule = NULL;
	parser->pattern = NULL;
	if (kind >= 0)
		return add_pattern(parser, role, kind, rest);
	if (role != PATTERN_WHOLE && !strcasecmp(word, "class"))
		return parser__class_rule(parser, role, rest, false);
	if (!strcasecmp(word, "call") || (role == PATTERN_METHOD && !strcasecmp(word, "indirect")))
		return parser__rule(parser, role, !strcasecmp(word, "indirect"), rest);
	return refuse(parser, "expected py, native or call after %s, and then a pattern",
		      pattern_roles[role]);
}

static int apply_setting(const struct parser *parser, const struct setting *setting, char *rest)
{
	void *member = (char *)parser->preset + setting->offset;
	const char **words = member, *word;
	size_t count = 0;

	if (!setting->words) {
		*(bool *)member = true;
		return trim(rest) ? refuse(parser, "expected nothing after %s", setting->verb) : 0;
	}
	if (!trim(rest))
		return refuse(parser, "expected a name after %s %s", setting->subject,
			      setting->verb);
	while (words[count])
		count++;
	while (*(word = take_word(&rest))) {
		if (count == setting->words)
			return refuse(parser, "%s %s takes no more than %zu in a file",
				      setting->subject, setting->verb, setting->words);
		words[count++] = word;
	}
	return 0;
}

static int parse_setting(const struct parser *parser, const char *subject, char *rest)
{
	const char *verb = take_word(&rest);
	char verbs[128] = "";

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (strcasecmp(settings[i].subject, subject) != 0)
			continue;
		if (!strcasecmp(settings[i].verb, verb))
			return apply_setting(parser, &settings[i], rest);
		text__append(verbs, sizeof(verbs), "%s%s", verbs[0] ? " or " : "",
			     settings[i].verb);
	}
	if (verbs[0])
		return refuse(parser, "expected %s after %s", verbs, subject);
	return refuse(
		parser,
		"expected whole, component, method, name, when, pipeline, components, block, token, prompt, output, size, id, then or option, and not %.40s",
		subject);
}

static int parse_line(struct parser *parser, char *rest)
{
	struct preset *preset = parser->preset;
	const char *word;
	int role;

	cut_comment(rest);
	word = take_word(&rest);
	if (!*word)
		return 0;
	role = index_of(pattern_roles, ARRAY_SIZE(pattern_roles), word);
	if (role >= 0)
		return parse_stage(parser, role, rest);
	if (!strcasecmp(word, "token"))
		return parser__token(parser, rest);
	if (!strcasecmp(word, "size"))
		return parser__size(parser, rest);
	if (!strcasecmp(word, "prompt"))
		return parser__reply(parser, RULE_PROMPT, rest);
	if (!strcasecmp(word, "output"))
		return parser__reply(parser, RULE_OUTPUT, rest);
	if (!strcasecmp(word, "id"))
		return parser__id(parser, rest);
	if (!strcasecmp(word, "then"))
		return parser__then(parser, rest);
	if (strcasecmp(word, "name") != 0)
		return parse_setting(parser, word, rest);
	if (preset->name || !trim(rest))
		return refuse(parser, "expected one name in the file, as in: name my-model");
	preset->name = strdup(rest);
	return preset->name ? 0 : error__no_memory(parser->error);
}

/* Without a name of its own, a preset goes by its file's, less the suffix. */
static int complete_patterns(const struct parser *parser)
{
	struct preset *preset = parser->preset;
	const char *file = basename(parser->path), *dot = strrchr(file, '.');
	bool has_whole = false;

	if (!preset->name)
		preset->name = strndup(file, dot && dot != file ? (size_t)(dot - file) : SIZE_MAX);
	if (!preset->name)
		return error__no_memory(parser->error);
	array__for_each(pattern, &preset->patterns.list) {
		if (preset->imports[0])
			pattern->need = PATTERN_OFFERED;
		pattern->preset = preset->name;
		has_whole |= pattern->role == PATTERN_WHOLE;
	}
	if (has_whole || preset->rules.count || preset->runtimes[0] || preset->is_on_request)
		return 0;
	return error__usage(
		parser->error,
		"%s has no whole; add a line for the function that a request calls, as in: whole py __main__:serve",
		parser->path);
}

/* Makes every line end in a line feed alone, and a no-break space a plain one. */
static void normalise(char *text)
{
	char *out = text;

	for (; *text; text++) {
		if (text__begins(text, "\r\n") || text__begins(text, NO_BREAK_SPACE))
			*out++ = *text++ == '\r' ? '\n' : ' ';
		else
			*out++ = (char)(*text == '\r' ? '\n' : *text);
	}
	*out = '\0';
}

struct preset *preset__parse(char *text, const char *path, struct execprof_error *error)
{
	struct parser parser = { calloc(1, sizeof(struct preset)), path, .error = error };
	int status = 0;

	if (!parser.preset || !text) {
		free(parser.preset);
		free(text);
		error__no_memory(error);
		return NULL;
	}
	parser.preset->text = text;
	normalise(text);
	while (text && !status) {
		parser.line++;
		status = parse_line(&parser, strsep(&text, "\n"));
	}
	if (!status && !parser__complete_rules(&parser) && !complete_patterns(&parser))
		return parser.preset;
	preset__free(parser.preset);
	return NULL;
}

const struct rule *preset__rule(const struct preset *preset, enum rule_kind kind,
				const char *function)
{
	array__for_each(rule, &preset->rules) {
		if (rule->kind == kind && !strcmp(rule->function, function))
			return rule;
	}
	return NULL;
}

const char *preset__class_name(const char *class)
{
	const char *dot = strrchr(class, '.');

	return dot ? dot + 1 : class;
}

void preset__free(struct preset *preset)
{
	patterns__free(&preset->patterns);
	array__free(&preset->rules);
	array__for_each(argument, &preset->arguments)
		free(*argument);
	array__free(&preset->arguments);
	free(preset->name);
	free(preset->text);
	free(preset);
}
