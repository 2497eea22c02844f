#include "pipeline/stand_ins.h"

#include <string.h>

#define STAND_INS_MAX 4096

struct stand_in {
	struct callable callable;
	const struct rule *rule;
	struct label *label;
	struct receiver owner; /* the part, or the pipeline */
	bool is_own;	       /* the owner's attribute, and not its class's */
	uint64_t bound_to;     /* of a method of some object; else 0 */
};

struct recheck {
	const struct stage_method *method;
	const struct stand_in *stand_in;
	bool holds;
};

/*
 * The target runs on while we read. It may have freed the attribute's value and used the memory
 * for another callable, so a new stand-in counts only if a second reading finds it too.
 */
static void recheck(void *context)
{
	struct recheck *check = context;
	const struct stage_method *method = check->method;
	const char *name = method->rule->function;
	const struct layers layers = layers__of(method->py, method->value, method->rule);
	const uint64_t address = check->stand_in->callable.address;

	check->holds = address == method->value;
	for (size_t i = 0; i < layers.count; i++)
		check->holds |= layers.items[i] == address;
	if (check->stand_in->is_own)
		check->holds &=
			py_object__get(method->py, method->owner.object, name) == method->value;
}

static void add(struct stand_ins *stand_ins, const struct stage_method *method,
		struct stand_in stand_in)
{
	const struct callable *callable = &stand_in.callable;
	struct stand_in *kept = map__get_id(&stand_ins->all, callable->address);
	struct recheck check = { method, &stand_in, true };

	if (!kept || memcmp(&kept->callable, callable, sizeof(*callable)) != 0)
		process__without_cache(method->py->process, recheck, &check);
	if (!check.holds)
		return;
	if (!kept && map__count(&stand_ins->all) >= STAND_INS_MAX)
		map__clear(&stand_ins->all, free);
	kept = kept ?: map__add_id(&stand_ins->all, callable->address, sizeof(*kept));
	if (!kept)
		return;
	*kept = stand_in;
	kept->rule = method->rule;
	kept->label = (struct label *)method->row->label;
	kept->owner = method->owner;
	if (callable->innermost && map__count(&stand_ins->codes) < STAND_INS_MAX &&
	    !map__get_id(&stand_ins->codes, callable->code))
		stand_ins->has_new_code |=
			map__put_id(&stand_ins->codes, callable->code, stand_ins);
}

void stand_ins__add(struct stand_ins *stand_ins, const struct stage_method *method,
		    const struct layers *layers)
{
	const struct py_runtime *py = method->py;
	const uint64_t value = method->value;
	const bool is_own = method->is_own;
	const size_t watched = layers__to_watch(py, layers);
	struct stand_in stand_in = { { value, py__type_of(py, value) }, .is_own = is_own };

	if (is_own && py__has_type(py, value, "method"))
		stand_in.bound_to = py__field(py, value, py->layout->method_self);
	else if (is_own && stand_in.callable.code != py->function_type)
		add(stand_ins, method, stand_in);
	/* A class's plain method is known by its name. */
	if (!is_own && layers->count == 1 &&
	    py_function__is_named(py, layers->items[0], method->rule->function))
		return;
	for (size_t i = 0; i <= watched && i < layers->count; i++) {
		const uint64_t function = layers->items[i];

		stand_in.callable = (struct callable){ function, py_function__code(py, function),
						       py_functions__innermost(py, function) };
		/* What an instance's wrapper leads to is its class's, and so other instances'. */
		if (!is_own || !i)
			add(stand_ins, method, stand_in);
	}
}

/* The only part of the request's pipeline that is of this type, or NULL. */
static const struct part *sole_part(struct pipelines *pipelines, const struct thread *thread,
				    uint64_t type)
{
	const struct span *request = thread__request(thread);
	const struct pipeline *pipeline =
		request ? pipelines__get(pipelines, request->py.subject) : NULL;
	const struct part *found = NULL;

	if (!pipeline)
		return NULL;
	array__for_each(part, &pipeline->parts) {
		if (part->original_type == type && found)
			return NULL;
		if (part->original_type == type)
			found = part;
	}
	return found;
}

bool stand_ins__identify(const struct stand_ins *stand_ins, struct stages *stages,
			 const struct thread *thread, const struct callable *callable,
			 struct stage_call *call)
{
	const struct stand_in *known = map__get_id(&stand_ins->all, callable->address);
	const struct part *part;

	if (!known || memcmp(&known->callable, callable, sizeof(*callable)) != 0 ||
	    (known->bound_to && known->bound_to != call->self.object))
		return false;
	/*
	 * Nothing tells an instance from a later one of its class at the same address, so one that
	 * has been replaced is not believed. Only a component's method is seen inside it.
	 */
	if (!callable->innermost && py_object__get(stages->pipelines.py, known->owner.object,
						   known->rule->function) != callable->address) {
		if (known->label->is_direct)
			label__mark(known->label, COVERAGE_LATE);
		return false;
	}
	call->rule = known->rule;
	if (known->is_own)
		call->self = known->owner;
	/* A watchpoint may see a wrapper only after its *args are gone. */
	else if (!call->self.object &&
		 (part = sole_part(&stages->pipelines, thread, known->owner.type)))
		call->self = (struct receiver){ part->original, part->original_type,
						known->owner.type_version };
	return true;
}

void stand_ins__clear(struct stand_ins *stand_ins)
{
	map__clear(&stand_ins->all, free);
	map__clear(&stand_ins->codes, NULL);
}
