#include "presets/preset.h"

#include <string.h>

const struct preset *const *presets__find(const char *name)
{
	static const struct preset *const all[] = { &preset_diffusers, &preset_max, NULL };
	static const struct preset *const each[][2] = { { &preset_diffusers }, { &preset_max } };

	for (size_t i = 0; all[i]; i++) {
		if (!strcmp(name, each[i][0]->name))
			return each[i];
	}
	return strcmp(name, "auto") ? NULL : all;
}

const struct rule *presets__rule(const struct preset *const *presets, const char *function)
{
	const struct rule *rule = NULL;

	while (!rule && *presets)
		rule = preset__rule(*presets++, function);
	return rule;
}

const struct rule *preset__rule(const struct preset *preset, const char *function)
{
	for (const struct rule *rule = preset->rules; rule->function; rule++) {
		if (!strcmp(rule->function, function))
			return rule;
	}
	return NULL;
}
