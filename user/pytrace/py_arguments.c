#include "pytrace/py_arguments.h"

#include <string.h>

#include "collect/evidence.h"
#include "pipeline/steps.h"

/* An extra of the thread. */
struct latest_argument {
	struct call_argument argument;
	uint64_t time_ns;
};

void py_arguments__apply(struct thread *thread, const struct size *size)
{
	if (!size->rank)
		return;
	steps__take_prompt(thread__request(thread), size);
	evidence__set_size(thread, size);
}

/* Whether some rule wants the first argument of the calls of this type's instances. */
static bool is_wanted(struct py_calls *calls, uint64_t type)
{
	const struct py_runtime *py = calls->codes.py;
	const struct receiver self = { 0, type, py__int(py, type, py->layout->probe.type_version) };

	return calls->stages && classes__wants_argument(&calls->stages->pipelines.classes, &self);
}

void py_arguments__handle(struct py_calls *calls, struct thread *thread,
			  const struct argument_event *event)
{
	struct latest_argument *latest = extras__get(&thread->extras, calls, sizeof(*latest));
	const ptrdiff_t depth = event->code ? thread__find(thread, event->key) : -1;
	struct call_argument argument;

	if (replies__take_item(&calls->replies, thread, event))
		return;
	if (event->self_type) {
		const bool wanted = is_wanted(calls, event->self_type);

		arguments__answer(&calls->arguments, event->self_type, wanted);
		if (!wanted)
			return;
	}
	argument = arguments__read(&calls->arguments, event);
	if (depth >= 0 && !thread->stack.items[depth].underway)
		py_arguments__apply(thread, &argument.size);
	/* Of a parameter and a keyword, the first that has a size counts. */
	else if (latest && !(latest->time_ns == event->head.time_ns && latest->argument.size.rank))
		*latest = (struct latest_argument){ argument, event->head.time_ns };
}

struct call_argument py_arguments__take(struct py_calls *calls, struct thread *thread, uint64_t key)
{
	struct latest_argument *latest = extras__find(thread->extras, calls);
	struct call_argument argument = { 0 };

	if (!latest)
		return argument;
	if (latest->argument.key == key)
		argument = latest->argument;
	latest->argument.key = latest->time_ns = 0;
	return argument;
}

struct label *py_arguments__label(struct py_calls *calls, const struct py_code_use *use,
				  const struct py_entry *entry,
				  const struct call_argument *argument)
{
	const bool is_self = !strcmp(use->namer->names[0], "self");
	const int start = (int)strlen(use->label->name) - 1;
	char own[STATS_NAME_MAX / 2], name[STATS_NAME_MAX];
	struct label *label;

	if (!argument__name(calls->codes.py, use->namer,
			    is_self ? entry->self.object : argument->object,
			    is_self ? entry->self.type : argument->type, own, sizeof(own)))
		return use->label;
	snprintf(name, sizeof(name), "%.*s%s", start, use->label->name, own);
	label = stats__label(&calls->collector->stats, use->label->kind, name);
	if (label) {
		label->interpreted = true;
		label->stem = use->label;
	}
	return label;
}
