#include "presets/preset.h"

#include <string.h>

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
