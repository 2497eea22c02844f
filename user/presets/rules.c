#include "presets/parser.h"

#include "base/text.h"

#define REQUEST_ROW "E2E execute"

/* The functions that a call of a module passes through, with torch's and accelerate's hooks. */
static const char *const module_calls[] = { PRESET_CALL, "_wrapped_call_impl", "new_forward",
					    "forward", NULL };

/* `text` is NAME... or NAME.ATTRIBUTE[.ATTRIBUTE]. NULL on failure. */
static const struct argument *add_argument(const struct parser *parser, const char *text,
					   size_t length, bool is_name)
{
	struct argument **slot = array__add(&parser->preset->arguments);
	struct argument *argument = slot ? *slot = calloc(1, sizeof(**slot) + length + 1) : NULL;
	size_t count = 0;
	bool is_valid = true;
	char *rest, *dot;

	if (!argument) {
		error__no_memory(parser->error);
		return NULL;
	}
	argument->is_name = is_name;
	rest = memcpy(argument->text, text, length);
	dot = rest;
	strsep(&dot, ".");
	for (size_t i = 0; dot && i < (is_name ? 1 : ATTRIBUTE_DEPTH); i++) {
		char *attribute = strsep(&dot, ".");

		is_valid &= trim(attribute) && !strpbrk(attribute, SPACES);
		argument->attributes[i] = attribute;
	}
	while (count < ARGUMENT_NAMES && trim(rest))
		argument->names[count++] = take_word(&rest);
	if (is_valid && !dot && !trim(rest) && (argument->attributes[0] ? count == 1 : count))
		return argument;
	refuse(parser, "expected up to %d names of an argument, or ARGUMENT.ATTRIBUTE",
	       ARGUMENT_NAMES);
	return NULL;
}

/* A label such as node/{$obj} or session/{$self.path} is completed at each call. */
int parser__label(const struct parser *parser, const char *label, bool is_allowed,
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

static int add_rule(struct parser *parser, struct rule rule)
{
	struct rule *added = parser->rule = array__add(&parser->preset->rules);

	if (!added)
		return error__no_memory(parser->error);
	*added = rule;
	added->preset = parser->preset;
	return parser__label(parser, rule.row,
			     rule.kind == RULE_CLASS_METHOD && rule.row &&
				     (strstr(rule.row, "{$self.") || strstr(rule.row, "{$self}")),
			     &added->namer);
}

/* `text` is OBJECT.METHOD[=LABEL]. */
int parser__rule(struct parser *parser, enum pattern_role role, bool is_indirect, char *text)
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
		return refuse(parser, "expected %s after %s call", examples[role],
			      pattern_roles[role]);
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
int parser__class_rule(struct parser *parser, enum pattern_role role, char *text, bool is_token)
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

int parser__token(struct parser *parser, char *rest)
{
	parser->pattern = NULL;
	if (strcasecmp(take_word(&rest), "class") != 0)
		return refuse(parser, "expected class after token");
	return parser__class_rule(parser, PATTERN_METHOD, rest, true);
}

int parser__size(struct parser *parser, char *rest)
{
	const struct argument **size = parser->rule ? &parser->rule->size : NULL;

	if (parser->pattern && parser->pattern->kind == PATTERN_PY && !parser->pattern->namer)
		size = &parser->pattern->size;
	if (!size || *size)
		return refuse(parser, "expected size once, after the line of a stage in Python");
	*size = add_argument(parser, rest, strlen(rest), false);
	return *size ? 0 : -1;
}

/* `text` is MODULE:QUALNAME[=LABEL]. */
int parser__reply(struct parser *parser, enum rule_kind kind, char *rest)
{
	const bool is_python = !strcasecmp(take_word(&rest), "py");
	char *label = rest, *qualname = strsep(&label, "="), *module = strsep(&qualname, ":");
	const char *dot;

	parser->pattern = NULL;
	if (!is_python || !qualname || !trim(module) || !trim(qualname) || !trim(label) ||
	    strpbrk(module, SPACES "*?[") || strpbrk(qualname, SPACES "*?["))
		return refuse(parser, "expected py MODULE:QUALNAME[=LABEL] after prompt or output");
	dot = strrchr(qualname, '.');
	return add_rule(parser, (struct rule){ .function = dot ? dot + 1 : qualname,
					       .kind = kind,
					       .module = module,
					       .qualname = qualname,
					       .row = label ?: qualname,
					       .is_named = true });
}

int parser__id(struct parser *parser, char *rest)
{
	struct rule *rule = parser->rule;

	if (!rule || !rule__is_of_replies(rule) || !rule->size || rule->id)
		return refuse(parser, "expected id once, after the size of a prompt or an output");
	rule->id = add_argument(parser, rest, strlen(rest), false);
	if (rule->id && (!rule->id->attributes[0] || rule->size->names[1] ||
			 strcmp(rule->id->names[0], rule->size->names[0]) != 0))
		return refuse(
			parser,
			"expected an attribute of the size's argument, as in: id %.100s.request_id",
			rule->size->names[0]);
	return rule->id ? 0 : -1;
}

int parser__then(struct parser *parser, char *rest)
{
	struct rule *rule = parser->rule;

	if (!rule || rule->kind != RULE_CLASS_METHOD || rule->is_named || !trim(rest))
		return refuse(parser, "expected then LABEL, after a line for CLASS." PRESET_CALL);
	rule->next_row = rest;
	return 0;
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
		if (!rule__is_model(rule) && !rule__is_of_replies(rule))
			return false;
	}
	return preset->imports[0];
}

int parser__complete_rules(struct parser *parser)
{
	struct preset *preset = parser->preset;
	const bool has_classes = preset->base_classes[0] || preset->marker[0];

	if (!preset->rules.count && !has_classes)
		return 0;
	array__for_each(rule, &preset->rules) {
		if (rule__is_of_replies(rule) && (!rule->id || !preset->imports[0]))
			return error__usage(
				parser->error,
				"%s: %.100s needs a size and an id, and the file a line: when import %.100s",
				parser->path, rule->qualname, rule->module);
	}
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
