/*
 * A preset: what to trace in one framework, read from text in the grammar of docs/presets.md. The
 * built-in ones in presets/ and the user's own go through the same parser.
 *
 * A preset names stages in two ways. A pattern names a function by its module or library. A rule
 * names a method by the object that it is called on: a pipeline, which is an instance of one of the
 * framework's base classes, or one of that pipeline's attributes. So rules hold for pipelines and
 * components that we have never heard of. pipeline/stages.c applies them.
 */
#pragma once

#include "presets/pattern.h"

#define PRESET_WORDS_MAX 32
#define PRESET_CALL "__call__"

enum rule_kind {
	RULE_CALL, /* of a pipeline: the request's row. Of a component: component/NAME */
	RULE_COMPONENT_METHOD, /* component/NAME.function */
	RULE_PIPELINE_METHOD,  /* function; it may also be static, the module's, or an attribute */
	RULE_ATTRIBUTE_METHOD, /* NAME.function, for the attributes that `attribute` matches */
	RULE_CLASS_METHOD,     /* for any instance of the class that `attribute` names */
	RULE_RECONFIGURE,      /* no row: the pipeline is being built, or given a new component */
	RULE_PROMPT,	       /* a server takes in a prompt; see pipeline/replies.h */
	RULE_OUTPUT,	       /* it passes on the tokens that have come for its prompts */
};

struct rule {
	const struct preset *preset;
	const char *function;
	enum rule_kind kind;
	const char *attribute;
	const char *module, *qualname; /* of a prompt or an output */
	const char *row;      /* NULL if it goes by the attribute's name; all wholes have one */
	const char *next_row; /* of the time from the end of an instance's call to the next stage */
	const struct argument *size;  /* or NULL */
	const struct argument *id;    /* of a prompt or an output */
	const struct argument *namer; /* which completes `row`; or NULL */
	bool is_component;	      /* of a method of a pipeline, an attribute or a class */
	bool is_token;		      /* its calls end the steps of a generation */
	bool is_named;	  /* a call that is made by this name, and not by calling the object */
	bool is_indirect; /* pipelines mostly call it through a helper, and not themselves */
	/* The next rule for a function of this name, among the presets in use; or NULL. */
	const struct rule *namesake;
};

/* The list ends in NULL. */
typedef const char *preset_words[PRESET_WORDS_MAX + 1];

struct preset {
	char *name;
	char *text; /* which the words point into */
	bool is_built_in;
	bool is_chosen; /* by its name or its path, and not as part of "auto" */

	preset_words imports; /* modules, of which a process that uses the framework has one */
	preset_words runtimes;
	struct patterns patterns;

	preset_words base_classes;
	preset_words block_classes; /* of the steps that some pipelines are made of */
	/* A class with this attribute and the request's function is a pipeline too. One word. */
	preset_words marker;
	preset_words registries;       /* attributes: dicts whose keys name the components */
	preset_words usual_components; /* globs, for a pipeline that names none */
	preset_words not_components;   /* globs */
	preset_words reconfigurers;
	ARRAY(struct rule) rules;
	const struct rule *request; /* the first whole; NULL if it has no pipelines */
	const struct rule *token;   /* or NULL */
	bool has_direct_methods;    /* which a request's own code calls, and so a slot sees */
	ARRAY(struct argument *) arguments; /* which its rules and patterns point to */

	bool components_are_methods; /* as well, in the tables */
	bool modules_are_components; /* those that a request calls */
	bool callees_go_by_attribute;
	bool is_on_request; /* "auto" leaves it out */
};

/* Takes over `text`, even if it fails. `path` is for messages, and gives the default name. */
struct preset *preset__parse(char *text, const char *path, struct execprof_error *error);
/* The preset's first rule of this kind for the function, or NULL. */
const struct rule *preset__rule(const struct preset *preset, enum rule_kind kind,
				const char *function);
void preset__free(struct preset *preset);
/* The CLASS of [PACKAGE.]CLASS. */
const char *preset__class_name(const char *class);

/* Whether the rule is for a call of the object itself, which the probes on instances see. */
static inline bool rule__calls_instance(const struct rule *rule)
{
	return rule && (rule->kind == RULE_CALL || rule->kind == RULE_CLASS_METHOD) &&
	       !rule->is_named;
}

/* Whether the rule is for a model's class, whose calls count in any framework's requests. */
static inline bool rule__is_model(const struct rule *rule)
{
	return rule->kind == RULE_CLASS_METHOD && rule->is_component;
}

static inline bool rule__is_of_replies(const struct rule *rule)
{
	return rule && (rule->kind == RULE_PROMPT || rule->kind == RULE_OUTPUT);
}

static inline bool rule__is_whole(const struct rule *rule)
{
	return rule->kind == RULE_CALL && rule->row;
}
