/*
 * What to trace in a Python framework, as data. pipeline/stages.c applies it.
 *
 * A pipeline is an instance of one of the framework's base classes, and its components are among
 * its attributes. Rules go by a function's plain name and by the object that it is called on, never
 * by class or module, so they hold for pipelines and components that we have never heard of.
 *
 * Several presets may be in force. Each pipeline follows its own, and a name that two of them have
 * is of the same kind in both.
 */
#pragma once

#include <stdbool.h>

#define PRESET_REQUEST_ROW "E2E execute"

enum rule_kind {
	RULE_CALL,	       /* of a pipeline: the request row. Of a component: component/NAME */
	RULE_COMPONENT_METHOD, /* component/NAME.function */
	RULE_PIPELINE_METHOD,  /* function; it may also be static, the module's, or an attribute */
	RULE_ATTRIBUTE_METHOD, /* NAME.function, for the attributes that `attribute` matches */
	RULE_RECONFIGURE,      /* no row: the pipeline is being built, or given a new component */
};

struct rule {
	const char *function;
	enum rule_kind kind;
	const char *attribute;
	const char *row;    /* of a pipeline's method, if it is not the function's name */
	bool wakes;	    /* on a pipeline, it is worth reading the attributes at once */
	bool is_named;	    /* a call that is made by this name, and not of the object itself */
	bool only_on_parts; /* on a pipeline, it is no request */
	bool is_nested;	    /* pipelines mostly call it through a helper, and not themselves */
};

/* The lists end in NULL or are NULL, and the rules end in one with no function. */
struct preset {
	const char *name;
	const char *module;	      /* imported by any process that uses the framework */
	const char *request_function; /* the method that a request calls */
	const char *const *base_classes;
	const char *const *block_classes; /* the steps that some pipelines are made of */
	/* Any class that has this and the request function is a pipeline too. It names components.
	 */
	const char *hallmark;
	const char *const *registries;	     /* attributes: dicts whose keys name the components */
	const char *const *usual_components; /* globs, for a pipeline that names none */
	const char *const *not_components;   /* globs */
	bool components_are_methods;	     /* as well, in the tables */
	bool callees_go_by_attribute;	     /* since they are all of one class */
	const struct rule *rules;
};

extern const struct preset preset_diffusers, preset_max;

/* The first that any of them has for this function, or NULL. */
const struct rule *presets__rule(const struct preset *const *presets, const char *function);
const struct rule *preset__rule(const struct preset *preset, const char *function);
