/* Notices new definitions of the user's functions, which have no watchpoint yet. */
#include "pytrace/watch_parts.h"

#include <string.h>
#include <sys/param.h>

void definitions__await(struct watch *watch)
{
	const struct patterns *patterns = watch->calls->codes.patterns;

	for (size_t i = 0; i < AWAITED_NAMES; i++)
		watch__shared(watch)->awaited[i] = name_prefix__of(
			i < patterns->list.count ? patterns->list.items[i].name : NULL);
	watch__attach_or_note(watch, BIT(PY_BATCH_BINDINGS));
}

void watch__forget_definitions(struct watch *watch)
{
	watch->has_definitions = false;
	watch->wants_probes = true;
}

void definitions__take(struct watch *watch, const struct definition_event *event)
{
	const struct patterns *patterns = watch->calls->codes.patterns;
	char module[PY_MODULE_MAX];

	snprintf(module, sizeof(module), "%.*s", PY_MODULE_MAX - 1, event->module);
	for (size_t i = 0; i < MIN(patterns->list.count, AWAITED_NAMES); i++) {
		const struct pattern *pattern = &patterns->list.items[i];

		if (!(event->awaited & BIT(i)) ||
		    (module[0] && !pattern__names_module(pattern, module)))
			continue;
		watch__forget_definitions(watch);
		watch->building_ns = event->head.time_ns;
		if (unprobed__at(&watch->unprobed, event->head.time_ns))
			label__mark(pattern__label(pattern, &watch->calls->collector->stats,
						   pattern->label ?: pattern->name),
				    COVERAGE_LATE);
	}
}

bool watch__lacks_definitions(const struct watch *watch)
{
	return watch->probes && watch->calls->codes.patterns->list.count &&
	       !watch->has_definitions && handover__is_due(watch);
}

void watch__expect_definitions(struct watch *watch, bool will_come)
{
	watch->has_definitions = will_come;
	if (will_come)
		definitions__await(watch);
	else
		watch->obstacle = "the heap is too large to find all definitions of the functions";
}
