/*
 * What to trace in a Python framework, as data. trace/stages.c applies it.
 *
 * A pipeline is an instance of one of the framework's base classes, and its components are among
 * its attributes. Rules go by a function's plain name and by the object that it is called on, never
 * by class or module, so they hold for pipelines and components that we have never heard of.
 */
#pragma once

#include <stdbool.h>

enum rule_kind {
	RULE_CALL,	       /* of a pipeline: the request row. Of a component: component/NAME */
	RULE_COMPONENT_METHOD, /* component/NAME.function */
	RULE_PIPELINE_METHOD,  /* function; it may also be static, or the module's */
	RULE_ATTRIBUTE_METHOD, /* NAME.function, for the attributes that `attribute` matches */
	RULE_RECONFIGURE,      /* no row: the pipeline is being built, or given a new component */
};

struct rule {
	const char *function;
	enum rule_kind kind;
	const char *attribute;
	bool wakes; /* on a pipeline, it is worth reading the attributes at once */
};

/* The lists end in NULL, and the rules in one with no function. */
struct preset {
	const char *name;
	const char *module; /* imported by any process that uses the framework */
	const char *request_row;
	const char *request_function;	/* the method that a request calls */
	const char *component_function; /* the one that a call of a component ends up in */
	const char *const *base_classes;
	const char *const *registries;	   /* attributes: dicts whose keys name the components */
	const char *const *not_components; /* globs */
	/* A compiled component keeps the original in this dict of its own, under this key. */
	const char *submodules;
	const char *compiled_module;
	const struct rule *rules;
};

extern const struct preset preset_diffusers;

const struct rule *preset__rule(const struct preset *preset, const char *function);
