#include "presets/preset.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define SPACES " \t\f\v"
#define REQUEST_ROW "E2E execute"

static const char *const roles[] = {
	[PATTERN_METHOD] = "method",
	[PATTERN_COMPONENT] = "component",
	[PATTERN_WHOLE] = "whole",
};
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

/* The functions that a call of a module passes through, with torch's and accelerate's hooks. */
static const char *const module_calls[] = { PRESET_CALL, "_wrapped_call_impl", "new_forward",
					    "forward", NULL };

struct parser {
	struct preset *preset;
	const char *path;
	size_t line;
	/* What the latest stage's line has made, or NULL. */
	struct rule *rule;
	struct pattern *pattern;
	struct execprof_error *error;
};

#define refuse(parser, format, ...)                                                                \
	error__usage((parser)->error, "%s:%zu: " format, (parser)->path, (parser)->line,           \
		     ##__VA_ARGS__)

/* In place. Returns whether anything is left; of NULL, all is. */
static bool trim(char *text)
{
	const char *start = text ? text + strspn(text, SPACES) : NULL;
	size_t length = text ? strlen(start) : 0;

	if (!text)
		return true;
	while (length && strchr(SPACES, start[length - 1]))
		length--;
	memmove(text, start, length);
	text[length] = '\0';
	return length;
}

static const char *take_word(char **rest)
{
	char *word = *rest + strspn(*rest, SPACES);

	*rest = word + strcspn(word, SPACES);
	if (**rest)
		*(*rest)++ = '\0';
	return word;
}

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
				      added->label, roles[other->role], other->line);
		if (!same && other->role == PATTERN_WHOLE && added->role == PATTERN_WHOLE)
			return refuse(
				parser,
				"line %zu has the whole already; make one a method, or give both one label",
				other->line);
	}
	return 0;
}

/* `text` is NAME... or NAME.ATTRIBUTE. NULL on failure. */
static const struct argument *add_argument(const struct parser *parser, const char *text,
					   size_t length, bool is_name)
{
	struct argument **slot = array__add(&parser->preset->arguments);
	struct argument *argument = slot ? *slot = calloc(1, sizeof(**slot) + length + 1) : NULL;
	size_t count = 0;
	char *rest, *dot;

	if (!argument) {
		error__no_memory(parser->error);
		return NULL;
	}
	argument->is_name = is_name;
	rest = memcpy(argument->text, text, length);
	dot = strchr(rest, '.');
	if (dot) {
		*dot++ = '\0';
		argument->attribute = dot;
	}
	while (count < ARGUMENT_NAMES && trim(rest))
		argument->names[count++] = take_word(&rest);
	if (count && !trim(rest) &&
	    (!dot || (count == 1 && trim(dot) && !strpbrk(dot, SPACES "."))))
		return argument;
	refuse(parser, "expected up to %d names of an argument, or ARGUMENT.ATTRIBUTE",
	       ARGUMENT_NAMES);
	return NULL;
}

/* A label such as node/{$obj} or session/{$self.path} is completed at each call. */
static int parse_label(const struct parser *parser, const char *label, bool is_allowed,
		       const struct argument **namer)
{
	const char *open = label ? strstr(label, "{$") : NULL;

	if (!open)
		return 0;
	if (!is_allowed || !text__ends(open, "}"))
		return refuse(
			parser,
			"expected {$ARGUMENT} only at the end of a py stage's label, or {$self} at the end of a class's");
	*namer = add_argument(parser, open + 2, strlen(open) - 3, true);
	return *namer ? 0 : -1;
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
	return parse_label(parser, pattern->label, kind == PATTERN_PY && role != PATTERN_WHOLE,
			   &pattern->namer);
}

static int add_rule(struct parser *parser, struct rule rule)
{
	struct rule *added = parser->rule = array__add(&parser->preset->rules);

	if (!added)
		return error__no_memory(parser->error);
	*added = rule;
	added->preset = parser->preset;
	return parse_label(parser, rule.row,
			   rule.kind == RULE_CLASS_METHOD && rule.row &&
				   (strstr(rule.row, "{$self.") || strstr(rule.row, "{$self}")),
			   &added->namer);
}

/* `text` is OBJECT.METHOD[=LABEL]. */
static int parse_rule(struct parser *parser, enum pattern_role role, bool is_indirect, char *text)
{
	static const char *const examples[] = {
		[PATTERN_METHOD] = "pipeline.METHOD[=LABEL] or ATTRIBUTE.METHOD[=LABEL]",
		[PATTERN_COMPONENT] = "component.METHOD or ATTRIBUTE.METHOD=LABEL",
		[PATTERN_WHOLE] = "pipeline.METHOD[=LABEL]",
	};
	char *label = text, *function = strsep(&label, "="), *object = strsep(&function, ".");
	const bool is_valid = function && trim(object) && trim(function) && trim(label) &&
			      !strpbrk(function, SPACES ".*?[") && !strpbrk(object, SPACES);
	const bool on_pipeline = !strcmp(object, "pipeline");
	const bool on_component = !strcmp(object, "component");
	const bool fits[] = {
		[PATTERN_METHOD] = !on_component,
		[PATTERN_COMPONENT] = on_component == !label,
		[PATTERN_WHOLE] = on_pipeline,
	};
	struct rule rule = { .function = function,
			     .row = label,
			     .is_component = role == PATTERN_COMPONENT,
			     .is_indirect = is_indirect };

	if (!is_valid || !fits[role])
		return refuse(parser, "expected %s after %s call", examples[role], roles[role]);
	if (role == PATTERN_WHOLE) {
		rule.kind = RULE_CALL;
		rule.row = label ?: REQUEST_ROW;
		rule.is_named = strcmp(function, PRESET_CALL) != 0;
	} else if (on_component) {
		rule.kind = RULE_COMPONENT_METHOD;
	} else if (on_pipeline) {
		rule.kind = RULE_PIPELINE_METHOD;
		rule.row = label ?: function;
	} else {
		rule.kind = RULE_ATTRIBUTE_METHOD;
		rule.attribute = object;
	}
	parser->preset->has_direct_methods |=
		rule.kind == RULE_PIPELINE_METHOD || rule.kind == RULE_ATTRIBUTE_METHOD;
	return add_rule(parser, rule);
}

/* `text` is [PACKAGE.]CLASS.METHOD[=LABEL]. */
static int parse_class_rule(struct parser *parser, enum pattern_role role, char *text,
			    bool is_token)
{
	char *label = text, *class = strsep(&label, "="), *function = strrchr(class, '.');

	if (function)
		*function++ = '\0';
	if (!function || !trim(class) || !trim(function) || !trim(label) ||
	    strpbrk(class, SPACES "*?[") || strpbrk(function, SPACES "*?[") ||
	    (is_token && strcmp(function, PRESET_CALL) != 0))
		return refuse(parser, "expected CLASS.%s[=LABEL] after class",
			      is_token ? PRESET_CALL : "METHOD");
	return add_rule(parser, (struct rule){ .function = function,
					       .kind = RULE_CLASS_METHOD,
					       .attribute = class,
					       .row = label ?: function,
					       .is_component = role == PATTERN_COMPONENT,
					       .is_token = is_token,
					       .is_named = strcmp(function, PRESET_CALL) != 0 });
}

static int parse_token(struct parser *parser, char *rest)
{
	parser->pattern = NULL;
	if (strcasecmp(take_word(&rest), "class") != 0)
		return refuse(parser, "expected class after token");
	return parse_class_rule(parser, PATTERN_METHOD, rest, true);
}

static int parse_size(struct parser *parser, char *rest)
{
	const struct argument **size = parser->rule ? &parser->rule->size : NULL;

	if (parser->pattern && parser->pattern->kind == PATTERN_PY && !parser->pattern->namer)
		size = &parser->pattern->size;
	if (!size || *size)
		return refuse(parser, "expected size once, after the line of a stage in Python");
	*size = add_argument(parser, rest, strlen(rest), false);
	return *size ? 0 : -1;
}

static int parse_then(struct parser *parser, char *rest)
{
	struct rule *rule = parser->rule;

	if (!rule || rule->kind != RULE_CLASS_METHOD || rule->is_named || !trim(rest))
		return refuse(parser, "expected then LABEL, after a line for CLASS." PRESET_CALL);
	rule->next_row = rest;
	return 0;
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
		return parse_class_rule(parser, role, rest, false);
	if (!strcasecmp(word, "call") || (role == PATTERN_METHOD && !strcasecmp(word, "indirect")))
		return parse_rule(parser, role, !strcasecmp(word, "indirect"), rest);
	return refuse(parser, "expected py, native or call after %s, and then a pattern",
		      roles[role]);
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
		"expected whole, component, method, name, when, pipeline, components, block, token, size, then or option, and not %.40s",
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
	role = index_of(roles, ARRAY_SIZE(roles), word);
	if (role >= 0)
		return parse_stage(parser, role, rest);
	if (!strcasecmp(word, "token"))
		return parse_token(parser, rest);
	if (!strcasecmp(word, "size"))
		return parse_size(parser, rest);
	if (!strcasecmp(word, "then"))
		return parse_then(parser, rest);
	if (strcasecmp(word, "name") != 0)
		return parse_setting(parser, word, rest);
	if (preset->name || !trim(rest))
		return refuse(parser, "expected one name in the file, as in: name my-model");
	preset->name = strdup(rest);
	return preset->name ? 0 : error__no_memory(parser->error);
}

static const struct rule *first_whole(const struct preset *preset)
{
	array__for_each(rule, &preset->rules) {
		if (rule__is_whole(rule))
			return rule;
	}
	return NULL;
}

/* Such a preset needs no pipeline. It applies from the import of its module. */
static bool has_only_models(const struct preset *preset)
{
	array__for_each(rule, &preset->rules) {
		if (!rule__is_model(rule))
			return false;
	}
	return preset->imports[0];
}

/* Adds the rules that go without saying, once all lines are read. */
static int complete_rules(struct parser *parser)
{
	struct preset *preset = parser->preset;
	const bool has_classes = preset->base_classes[0] || preset->marker[0];

	if (!preset->rules.count && !has_classes)
		return 0;
	if (has_classes ? !first_whole(preset) : !has_only_models(preset))
		return error__usage(
			parser->error,
			"%s does not say what a pipeline is and what a request calls; add lines such as: pipeline inherits MyPipeline, and: whole call pipeline.run",
			parser->path);
	for (const char *const *name = module_calls; *name; name++) {
		if (!preset__rule(preset, RULE_CALL, *name) &&
		    add_rule(parser, (struct rule){ .function = *name, .kind = RULE_CALL }))
			return -1;
	}
	for (const char *const *name = preset->reconfigurers; *name; name++) {
		if (add_rule(parser, (struct rule){ .function = *name, .kind = RULE_RECONFIGURE }))
			return -1;
	}
	preset->request = first_whole(preset);
	array__for_each(rule, &preset->rules) {
		if (rule->is_token)
			preset->token = rule;
	}
	return 0;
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
	if (!status && !complete_rules(&parser) && !complete_patterns(&parser))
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
