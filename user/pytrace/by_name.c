#include "pytrace/by_name.h"

#include "base/clock.h"

#define ANCESTORS_MAX 128

static void need_stage(struct py_calls *calls, const struct thread *thread,
		       struct module_node *node, uint64_t since_ns)
{
	struct stage_call call = { calls->call_rule,
				   receiver__read(calls->codes.py, node->address) };
	const struct span *around = thread__top(thread);
	const struct span *request = thread__request(thread);
	const struct label *path = module_tree__label(&calls->modules.tree, node);
	struct span stage = { .begin_ns = since_ns };

	if (stages__name(calls->stages, thread, &call, &stage))
		return;
	if (!stage.label && request && path && !thread->modules.count)
		stage.label = stages__module(calls->stages, request, node->address, path->name);
	if (stage.label)
		py_needs__add(
			&calls->needs,
			(struct py_need){ node->class->forward, NEED_STAGE,
					  label__row(stage.label, around ? around->pipeline : NULL),
					  since_ns });
}

static void take_unseen(struct py_calls *calls, const struct thread *thread,
			struct module_node *node, uint64_t since_ns)
{
	py_modules__need(&calls->modules, thread, node, since_ns);
	need_stage(calls, thread, node, since_ns);
}

static bool is_open(struct module_tree *tree, const struct thread *thread, struct module_node *node)
{
	const struct label *label = module_tree__label(tree, node);

	array__for_each(call, &thread->modules) {
		if (call->subject == node->address || call->row->label == label)
			return true;
	}
	return false;
}

/* A module above this one whose `forward` is `caller_code`, and has no open call; or NULL. */
static struct module_node *find_unseen(struct module_tree *tree, const struct thread *thread,
				       const struct module_node *node, uint64_t caller_code)
{
	const struct module_call *caller = modules__top(thread);
	struct module_node *above;

	if (!caller_code ||
	    (caller && (caller->subject == node->parent || caller->forward == caller_code)))
		return NULL;
	above = module_tree__at(tree, node->parent);
	for (int i = 0; above && above->class->forward != caller_code && i < ANCESTORS_MAX; i++) {
		if (caller && caller->subject == above->address)
			return NULL;
		above = module_tree__at(tree, above->parent);
	}
	if (!above || above->class->forward != caller_code || above->class->is_generated)
		return NULL;
	return is_open(tree, thread, above) ? NULL : above;
}

bool by_name__check_caller(struct py_calls *calls, const struct thread *thread,
			   const struct module_node *node, const struct instance_event *event)
{
	const uint64_t time_ns = event->head.time_ns;
	struct module_node *unseen =
		node ? find_unseen(&calls->modules.tree, thread, node, event->caller_code) : NULL;

	if (unseen)
		take_unseen(calls, thread, unseen, time_ns);
	if (thread->modules.count || thread__request(thread))
		return unseen;
	map__for_each(const struct request_function, request, &calls->functions.requests) {
		if (request->code == event->caller_code)
			py_needs__add(&calls->needs, (struct py_need){ request->code, NEED_STAGE,
								       request->row, time_ns });
	}
	return unseen;
}

/* The innermost frame that may be a module's, or NULL. Dynamo runs them on fake tensors. */
static const struct py_frame *innermost_call(const struct py_calls *calls,
					     const struct sample *sample)
{
	const struct py_frame *found = NULL;

	for (size_t i = 0; i < sample->stack->frames.count; i++) {
		const struct py_frame *frame = &sample->stack->frames.items[i];

		if (frame->code == calls->compiler->dynamo.compiler)
			return NULL;
		if (rule__calls_instance(sample->rules[i]))
			found = frame;
	}
	return found;
}

/* Whether the frame runs the module's `forward`, though the events so far have no such call. */
static bool is_unexplained(const struct module_node *node, const struct py_frame *frame,
			   uint64_t read_ns)
{
	return node && node->class->forward == frame->code && !node->class->is_generated &&
	       !(node->label && modules__have_run_since(node->label, read_ns));
}

void by_name__check_sample(struct py_calls *calls, const struct sample *sample)
{
	const struct py_runtime *py = calls->codes.py;
	const struct py_frame *frame = innermost_call(calls, sample);
	struct module_tree *tree = &calls->modules.tree;
	const struct thread *thread;
	struct module_node *node;
	struct receiver self;

	if (!frame || !py_calls__has_seen_all(calls, sample->read_ns))
		return;
	self.object = py_frame__self(py, frame);
	/* Another call may have taken the frame's place before its argument was read. */
	if (!is_unexplained(module_tree__at(tree, self.object), frame, sample->read_ns) ||
	    py__reference(py, frame->address, py->layout->probe.frame_code) != frame->code)
		return;
	tracer__drain(calls->tracer, clock__now());
	self = receiver__read(py, self.object);
	thread = collector__thread(calls->collector, frame->tid);
	node = module_tree__find(tree, &self, 0, sample->read_ns);
	if (thread && node && module_tree__label(tree, node) &&
	    is_unexplained(node, frame, sample->read_ns))
		take_unseen(calls, thread, node, sample->read_ns);
}
