#include "pytrace/py_instances.h"

#include "arch/arch.h"
#include "pipeline/steps.h"
#include "pytrace/by_name.h"
#include "pytrace/py_arguments.h"
#include "runtimes/torch/module.h"

static struct receiver receiver_of(const struct instance_event *event)
{
	return (struct receiver){ event->self, event->type, event->type_version };
}

uint64_t py_instances__callees_place(const struct py_calls *calls,
				     const struct instance_event *event)
{
	const struct request_function *request =
		event->stack_top ? stage_functions__request(&calls->functions, event->type) : NULL;

	return request && request->has_slot ? event->stack_top + request->depth : 0;
}

/*
 * A request that was under way at the attach is keyed by its frame, whose end only the probes on
 * all calls see. But it is over once the frame that called it is the running one again.
 */
static void end_older_request(struct py_calls *calls, struct thread *thread,
			      const struct instance_event *event)
{
	array__for_each(span, &thread->stack) {
		if (span->py.caller && span->py.caller == event->caller) {
			collector__exit(calls->collector, thread, span->key, event->head.time_ns);
			return;
		}
	}
}

static struct label *block_label(struct py_calls *calls, const struct span *request,
				 const struct receiver *self)
{
	struct label *label = stages__block(calls->stages, self);
	struct request_function *function =
		label && request
			? stage_functions__request(&calls->functions, request->py.subject_type)
			: NULL;

	if (function)
		function->has_blocks = true;
	return label;
}

static void open_stage(struct py_calls *calls, struct thread *thread,
		       const struct instance_event *event)
{
	const struct call_argument argument =
		py_arguments__take(calls, thread, INSTANCE_KEY(event->sp));
	struct span *request = thread__request(thread);
	struct py_call seen = {
		.entry = { .frame = INSTANCE_KEY(event->sp), .begin_ns = event->head.time_ns },
		.call = { calls->call_rule, receiver_of(event) },
		.stage = { .key = INSTANCE_KEY(event->sp), .begin_ns = event->head.time_ns },
	};

	if (request && request->py.code == event->caller_code && event->stack_top)
		py_calls__observe_place(calls, request, event->stack_top);
	stand_ins__identify(&calls->functions.stand_ins, calls->stages, thread,
			    &(struct callable){ event->self, event->type }, &seen.call);
	if (!stages__name(calls->stages, thread, &seen.call, &seen.stage) && !seen.stage.label)
		seen.stage.label = block_label(calls, request, &seen.call.self);
	if (!seen.stage.label)
		return;
	if (seen.stage.py.rule)
		steps__enter_stage(calls->stages, thread, seen.stage.py.rule, &argument.size,
				   event->head.time_ns);
	py_calls__open_stage(calls, thread, &seen, event->stack_top);
	if (seen.call.rule->size)
		py_arguments__apply(thread, &argument.size);
	if (seen.stage.pipeline)
		tracer__py(calls->tracer)->type_urgencies[TYPE_SLOT(event->type)] = TYPE_URGENT;
}

static void take_call(struct py_calls *calls, struct thread *thread,
		      const struct instance_event *event)
{
	const struct receiver self = receiver_of(event);
	const uint64_t time_ns = event->head.time_ns;
	struct module_entry entry = { .key = INSTANCE_KEY(event->sp), .begin_ns = time_ns };
	struct module_node *node;

	if (!thread->stack.count) /* it may be in a component that a pipeline has just been given */
		py_calls__read_stale(calls);
	node = py_modules__find(&calls->modules, thread, &self, time_ns);
	if (py_calls__has_seen_all(calls, time_ns))
		entry.has_unseen_caller = by_name__check_caller(calls, thread, node, event);
	if (!node || !node->parent || node->is_component) {
		open_stage(calls, thread, event);
		/* That may have read a pipeline, which names its modules. */
		node = node ? py_modules__find(&calls->modules, thread, &self, time_ns) : NULL;
	}
	if (node)
		py_calls__open_module(calls, thread, node, entry, false);
}

static void take_return(struct py_calls *calls, struct thread *thread,
			const struct instance_event *event)
{
	const struct span *top = thread__top(thread);
	const struct rule *rule = top && top->key == INSTANCE_KEY(event->sp) ? top->py.rule : NULL;

	collector__exit(calls->collector, thread, INSTANCE_KEY(event->sp), event->head.time_ns);
	if (rule)
		steps__leave_stage(calls->stages, thread, rule, event->head.time_ns);
}

/* The value of a change, if that is a module; else 0. */
static uint64_t module_in(struct module_tree *tree, const struct instance_event *event)
{
	const struct receiver value = { event->value, event->value_type,
					py__int(tree->py, event->value_type,
						tree->py->layout->probe.type_version) };

	return module_tree__class(tree, &value) ? event->value : 0;
}

static void take_change(struct py_calls *calls, const struct thread *thread,
			const struct instance_event *event)
{
	struct pipelines *pipelines = &calls->stages->pipelines;
	struct module_tree *tree = &calls->modules.tree;
	const struct receiver self = receiver_of(event);
	struct module_class *class = module_tree__class(tree, &self);

	if (classes__find(&pipelines->classes, &self)) {
		calls->has_new_class |= !stage_functions__request(&calls->functions, self.type);
		if (event->is_rewired)
			pipelines__rewired(pipelines, &self, module_in(tree, event),
					   event->head.time_ns);
	} else if (event->is_rewired) {
		pipelines__part_changed(pipelines, self.object, event->head.time_ns);
	}
	if (!class)
		return;
	if (event->is_rewired)
		module_tree__rewire(tree, &self, event->value);
	else if (!thread->modules.count) /* models keep state in attributes as they run */
		module_tree__suspect(tree, self.object);
	if (!class->is_examined)
		stage_functions__expect(&calls->functions, self.type);
	class->is_examined = true;
}

void py_instances__handle(struct py_calls *calls, struct thread *thread,
			  const struct instance_event *event)
{
	thread->cost_ns = event->head.cost_ns;
	end_older_request(calls, thread, event);
	if (event->head.type == EVENT_INSTANCE_CALL)
		take_call(calls, thread, event);
	else if (event->head.type == EVENT_INSTANCE_CHANGE)
		take_change(calls, thread, event);
	else if (condition__holds(event->condition, event->flags))
		take_return(calls, thread, event);
}
