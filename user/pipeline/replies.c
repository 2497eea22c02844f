#include "pipeline/replies.h"

#include "cpython/functions.h"
#include "cpython/heap.h"

/* No call says that a reply is over. So at this many, the older half is forgotten. */
#define OPEN_MAX 32768

struct reply_function {
	const struct rule *rule;
	uint64_t code;	 /* 0 if unknown */
	struct row *row; /* NULL until one of its preset's functions has been called */
	bool is_missing; /* from its module */
};

struct reply {
	uint64_t id;
	uint64_t prompt_tokens;
	struct generation generation;
};

/* An extra of the thread: the items of its latest call. */
struct items {
	uint64_t key, time_ns;
	uint32_t expected, count;
	struct item {
		uint64_t id, tokens;
	} list[ARGUMENT_ITEMS_MAX];
};

/* --- The functions --- */

static struct reply_function *function_of(const struct replies *replies, const struct rule *rule)
{
	array__for_each(function, &replies->functions) {
		if (function->rule == rule)
			return function;
	}
	return NULL;
}

void replies__take_import(struct replies *replies, const struct preset *preset, uint64_t module,
			  bool has_pipelines)
{
	const struct py_runtime *py = replies->needs->py;
	struct py_function_name name;

	array__for_each(rule, &preset->rules) {
		struct reply_function *function = function_of(replies, rule);

		if (!rule__is_of_replies(rule) || (function && function->code) ||
		    !py_dict__get(py, py_heap__modules(py), rule->module))
			continue;
		function = function ?: array__add(&replies->functions);
		if (!function)
			return;
		*function = (struct reply_function){
			rule, py_functions__resolve(py, rule->module, rule->qualname, &name)
		};
		function->is_missing = !function->code;
		arguments__want_items(replies->arguments, function->code, rule->size, rule->id);
		if (!has_pipelines)
			py_needs__add(replies->needs, (struct py_need){ function->code, NEED_SPARE,
									.pipeline = module });
	}
}

const struct rule *replies__rule_of(const struct replies *replies, uint64_t code)
{
	array__for_each(function, &replies->functions) {
		if (code && function->code == code)
			return function->rule;
	}
	return NULL;
}

/* One of them has been called, and the figures rest on all. */
static void need_functions(struct replies *replies, const struct preset *preset)
{
	array__for_each(function, &replies->functions) {
		const bool was_needed = py_needs__find(replies->needs, function->code);

		if (function->rule->preset != preset || function->row)
			continue;
		function->row = label__row(
			stages__label(replies->stages, LABEL_METHOD, function->rule->row), NULL);
		py_needs__add(
			replies->needs,
			(struct py_need){ function->code, NEED_METHOD, function->row,
					  was_needed ? 0 : replies->stages->collector->origin_ns });
	}
}

/* --- Counting --- */

bool replies__take_item(struct replies *replies, struct thread *thread,
			const struct argument_event *event)
{
	struct items *items;
	struct size size;

	if (!replies__rule_of(replies, event->code))
		return false;
	items = extras__get(&thread->extras, replies, sizeof(*items));
	if (!items)
		return true;
	if (items->time_ns != event->head.time_ns || !event->item) {
		items->key = event->key;
		items->time_ns = event->head.time_ns;
		items->expected = event->items;
		items->count = 0;
	}
	size = arguments__read(replies->arguments, event).size;
	if (event->id && size.rank && items->count < ARGUMENT_ITEMS_MAX)
		items->list[items->count++] = (struct item){ event->id, size__total(&size) };
	return true;
}

static void forget_older_half(struct replies *replies)
{
	map__for_each(struct reply, reply, &replies->open) {
		if (map__count(&replies->open) <= OPEN_MAX / 2)
			return;
		replies->has_forgotten_prompts |= !reply->generation.token_ns;
		free(map__take_id(&replies->open, reply->id));
	}
}

static struct reply *open_reply(struct replies *replies, uint64_t id, const struct label *server)
{
	struct reply *reply;

	free(map__take_id(&replies->open, id));
	if (map__count(&replies->open) >= OPEN_MAX)
		forget_older_half(replies);
	reply = map__add_id(&replies->open, id, sizeof(*reply));
	if (reply)
		*reply = (struct reply){ id, .generation.pipeline = server };
	return reply;
}

static void take_prompt(struct replies *replies, const struct label *server, struct item item,
			uint64_t begin_ns)
{
	struct reply *reply = open_reply(replies, item.id, server);

	replies->has_forgotten_prompts |= !reply;
	if (!reply)
		return;
	reply->prompt_tokens = item.tokens;
	reply->generation.begin_ns = begin_ns;
}

/* A reply that is not known was under way at the attach, unless its prompt has been forgotten. */
static void take_output(struct replies *replies, const struct label *server, struct item item,
			uint64_t now_ns)
{
	struct collector *collector = replies->stages->collector;
	struct reply *reply =
		map__get_id(&replies->open, item.id) ?: open_reply(replies, item.id, server);
	struct generation *generation = reply ? &reply->generation : NULL;

	if (!reply) {
		generations__lose_count(&collector->generations, server);
		return;
	}
	if (now_ns < collector->start_ns) {
		generation->token_ns = now_ns;
		return;
	}
	if (!generation->token_ns && generation->begin_ns >= collector->start_ns)
		generations__add_prompt(&collector->generations, server, reply->prompt_tokens);
	else if (!generation->token_ns && !generation->begin_ns && replies->has_forgotten_prompts)
		generations__add_prompt(&collector->generations, server, 0);
	else
		generation->begin_ns = 0;
	generations__add_step(&collector->generations, generation, item.tokens, now_ns);
}

static const struct label *server_of(const struct replies *replies, const struct rule *rule)
{
	return stats__label(replies->stages->stats, LABEL_PIPELINE, rule->preset->name);
}

static void leave(void *context, struct thread *thread, uint64_t now_ns)
{
	struct replies *replies = context;
	const struct span *span = thread__top(thread);
	const struct rule *rule = span->py.rule;
	struct reply_function *function = rule ? function_of(replies, rule) : NULL;
	const struct label *server = function ? server_of(replies, rule) : NULL;
	struct items *items = server ? extras__find(thread->extras, replies) : NULL;

	if (!server || span->underway)
		return;
	need_functions(replies, rule->preset);
	if (items && (items->key != span->key || items->time_ns < span->begin_ns))
		items = NULL;
	if (!items || items->count != items->expected) {
		replies->has_forgotten_prompts |= rule->kind == RULE_PROMPT;
		if (rule->kind == RULE_OUTPUT)
			generations__lose_count(&replies->stages->collector->generations, server);
	}
	for (uint32_t i = 0; items && i < items->count; i++) {
		const struct item *item = &items->list[i];

		if (rule->kind == RULE_PROMPT)
			take_prompt(replies, server, *item, span->begin_ns);
		else if (i + 1 < items->count && item[1].id == item->id) /* they go out together */
			items->list[i + 1].tokens += item->tokens;
		else if (item->tokens)
			take_output(replies, server, *item, now_ns);
	}
}

static void begin_snapshot(void *context)
{
	struct replies *replies = context;

	array__for_each(function, &replies->functions) {
		const struct row *row = function->row;

		if (row &&
		    (row->coverage != COVERAGE_EXACT || row->label->coverage != COVERAGE_EXACT))
			generations__lose_count(&replies->stages->collector->generations,
						server_of(replies, function->rule));
	}
}

static void end_snapshot(void *context, struct builder *builder)
{
	const struct replies *replies = context;
	char note[SNAPSHOT_TEXT_MAX];

	array__for_each(function, &replies->functions) {
		if (!function->is_missing)
			continue;
		snprintf(note, sizeof(note),
			 "this version of %s has no %s:%s, so there are no figures of tokens",
			 function->rule->preset->name, function->rule->module,
			 function->rule->qualname);
		snapshot__add_note(builder->snapshot, note);
	}
}

void replies__init(struct replies *replies, struct stages *stages, struct py_needs *needs,
		   struct arguments *arguments)
{
	static const struct observer_ops ops = { .leave = leave,
						 .begin_snapshot = begin_snapshot,
						 .end_snapshot = end_snapshot };

	*replies = (struct replies){ stages, needs, arguments, { &ops, replies } };
	collector__observe(stages->collector, &replies->observer);
}

void replies__clear(struct replies *replies)
{
	begin_snapshot(replies);
	array__for_each(function, &replies->functions)
		function->code = 0;
	map__clear(&replies->open, free);
}

void replies__free(struct replies *replies)
{
	array__free(&replies->functions);
}
