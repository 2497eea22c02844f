#include "pytrace/py_codes.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtimes/torch/dynamo.h"

/* Two modules may each have a `run`. The second one's row says which it is. */
static struct label *label_by_name(const struct pattern *pattern, struct stats *stats,
				   const struct py_function_name *name)
{
	struct label *label = pattern__label(pattern, stats, name->qualname);
	char full[sizeof(*name)];

	if (!label || !label->origins.count || label__has_origin(label, name->module))
		return label;
	snprintf(full, sizeof(full), "%s:%s", name->module, name->qualname);
	return pattern__label(pattern, stats, full);
}

/* A label that each call completes ends in a question mark, for the calls that cannot. */
static struct label *label_as_given(const struct pattern *pattern, struct stats *stats)
{
	char name[STATS_NAME_MAX];

	if (!pattern->namer)
		return pattern__label(pattern, stats, pattern->label);
	label_text__complete(pattern->label, "?", name);
	return pattern__label(pattern, stats, name);
}

static void offer_as_near_match(struct pattern *pattern, const struct py_function_name *name,
				bool in_scope)
{
	const int distance = suggest__distance(pattern->name, name->qualname);
	char text[sizeof(*name)];

	if (distance < 0 || (!in_scope && distance > 1))
		return;
	snprintf(text, sizeof(text), "%s:%s", name->module, name->qualname);
	if (in_scope || suggest__distance(pattern->scope, name->module) >= 0 ||
	    !strcmp(name->module, "__main__"))
		suggestions__offer(&pattern->near, 2 * distance + !in_scope, text);
	else if (!distance && !strpbrk(pattern->name, "*?["))
		suggestions__offer(&pattern->near, 10, text);
}

const struct pattern *py_codes__match(struct py_codes *codes, const struct py_function_name *name)
{
	const struct pattern *first = NULL;

	array__for_each(pattern, &codes->patterns->list) {
		const bool in_scope = pattern__names_module(pattern, name->module);

		pattern->scope_seen |= in_scope;
		if (in_scope && glob__matches(pattern->name, name->qualname)) {
			pattern->matched = true;
			first = first ?: pattern;
		} else if (!pattern->matched) {
			offer_as_near_match(pattern, name, in_scope);
		}
	}
	return first;
}

struct label *py_codes__label(struct py_codes *codes, const struct pattern *pattern,
			      const struct py_function_name *name, uint64_t code)
{
	struct label *label = pattern->label ? label_as_given(pattern, codes->stats)
					     : label_by_name(pattern, codes->stats, name);

	if (!label)
		return NULL;
	arguments__want(codes->arguments, code, pattern->namer ?: pattern->size);
	label->interpreted = true;
	label__add_origin(label, name->module);
	if (codes->late)
		label__mark(label, COVERAGE_LATE);
	if (!pattern__is_glob(pattern))
		py_needs__add(codes->needs, (struct py_need){ code, NEED_NAMED, .label = label });
	return label;
}

bool py_codes__classify(struct py_codes *codes, const struct py_function_name *name, uint64_t code,
			uint32_t flags, bool wrapper, struct py_code_use *use)
{
	const struct pattern *pattern = py_codes__match(codes, name);

	*use = (struct py_code_use){
		.label = pattern ? py_codes__label(codes, pattern, name, code) : NULL,
		.namer = pattern ? pattern->namer : NULL,
		.resumable = flags & PY_CO_RESUMABLE,
		.awaits = flags & PY_CO_AWAITS,
		.compiles = codes->traces_compiles && dynamo__is_compiler(name),
		.async_generator = flags & PY_CO_ASYNC_GENERATOR ? code : 0,
	};
	if (codes->presets) {
		use->rule = presets__rule_of(codes->presets, name->qualname);
		while (use->resumable && use->rule && use->rule->kind != RULE_CALL)
			use->rule = use->rule->namesake;
		use->wrapper = wrapper;
		use->stands_in = map__get_id(codes->stand_ins, code);
	}
	return use->label || use->rule || use->wrapper || use->stands_in || use->compiles;
}

/* From a copy of a str's characters, `size` bytes, to UTF-8. */
static void decode(char out[PY_NAME_MAX], const char *raw, size_t size, size_t width)
{
	size_t used = 0;

	for (size_t at = 0; width && width <= sizeof(uint32_t) && at + width <= size; at += width) {
		uint32_t code_point = 0;

		memcpy(&code_point, raw + at, width);
		if (!code_point)
			break;
		used += text__encode(out + used, code_point);
	}
	out[used] = '\0';
}

/* What BPF could not copy is read from the process, which has had a moment to free it. */
static bool complete_name(const struct py_codes *codes, const struct py_code_event *event,
			  struct py_function_name *name)
{
	decode(name->qualname, event->qualname, sizeof(event->qualname), event->qualname_width);
	decode(name->module, event->module, sizeof(event->module), event->module_width);
	py_code__qualify(codes->py, event->address, name);
	if (!name->qualname[0] && !py_code__qualname(codes->py, event->address, name))
		return false;
	if (!name->module[0] && !strcmp(name->qualname, DYNAMO_COMPILER))
		return py_code__module(codes->py, event->globals, name);
	array__for_each(pattern, &codes->patterns->list) {
		if (name->module[0] || !glob__matches(pattern->name, name->qualname) ||
		    py_code__module(codes->py, event->globals, name))
			continue;
		/* The function's globals are gone, and were no module's, as with a namedtuple. */
		name->module[0] = '\0';
		if (pattern->label || !pattern__is_glob(pattern))
			return false; /* else it is no other function's row that it may belong to */
	}
	return true;
}

static bool complete_handlers(const struct py_codes *codes, const struct py_code_event *event,
			      struct py_bytes *handlers)
{
	if (!event->has_handlers)
		return py_code__handlers(codes->py, event->address, handlers);
	handlers->size = MIN(event->handlers_size, PY_HANDLERS_MAX);
	handlers->bytes = malloc(handlers->size + 1);
	if (handlers->bytes)
		memcpy(handlers->bytes, event->handlers, handlers->size);
	return handlers->bytes;
}

static void free_use(void *value)
{
	struct py_code_use *use = value;

	if (use) {
		free(use->handlers.bytes);
		free(use->callee_name);
	}
	free(use);
}

bool py_codes__learn(struct py_codes *codes, const struct py_code_event *event)
{
	struct py_code_use *use = calloc(1, sizeof(*use));
	struct py_function_name name;
	bool known = use && complete_name(codes, event, &name);
	const bool wanted = known && py_codes__classify(codes, &name, event->address, event->flags,
							event->wrapper, use);

	py_codes__forget(codes, event->serial);
	if (known && event->callee && codes->presets && !use->resumable)
		use->callee_name = strdup(name.qualname);
	if (known && (wanted || use->callee_name)) {
		known = complete_handlers(codes, event, &use->handlers);
		use->serial = event->serial;
		use->verdict = wanted ? PY_UNANSWERED : PY_MUTE;
		if (known && map__put_id(&codes->by_serial, event->serial, use))
			return wanted;
	}
	codes->stats->lost_events += !known;
	free_use(use);
	return false;
}

struct py_code_use *py_codes__find(const struct py_codes *codes, uint32_t serial)
{
	return map__get_id(&codes->by_serial, serial);
}

void py_codes__forget(struct py_codes *codes, uint32_t serial)
{
	free_use(map__take_id(&codes->by_serial, serial));
}

void py_codes__clear(struct py_codes *codes)
{
	map__clear(&codes->by_serial, free_use);
}
