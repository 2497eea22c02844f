#include "pytrace/py_modules.h"

#include <string.h>

/* Dynamo runs modules on fake tensors, to see what they do. */
static bool is_compiling(const struct thread *thread)
{
	array__for_each(span, &thread->stack) {
		if (span->label->compiles)
			return true;
	}
	return false;
}

struct module_node *py_modules__find(struct py_modules *modules, const struct thread *thread,
				     const struct receiver *self, uint64_t time_ns)
{
	const struct module_call *caller = modules__top(thread);

	if (is_compiling(thread))
		return NULL;
	return module_tree__find(&modules->tree, self, caller ? caller->subject : 0, time_ns);
}

static void locate(struct row *row, const struct module_class *class)
{
	if (!row || row->py.located)
		return;
	row->py.located = true;
	row->file = class->file ? strdup(class->file) : NULL;
	row->line = class->line;
}

bool py_modules__enter(struct py_modules *modules, struct thread *thread, struct module_node *node,
		       struct module_entry entry, bool by_name)
{
	const struct module_call *caller = modules__top(thread);
	const bool is_outermost = !caller;
	struct row *row;

	entry.label = module_tree__label(&modules->tree, node);
	entry.subject = node->address;
	entry.forward = node->class->forward;
	if (!entry.label || (by_name && node->class->is_generated))
		return false;
	if (caller && (by_name || module_node__is_original(node)) &&
	    (caller->subject == node->address || caller->row->label == entry.label))
		return false;
	row = modules__enter(modules->collector, thread, &entry);
	locate(row, node->class);
	if (is_outermost && node->class->generates && !node->is_component)
		py_modules__need(modules, thread, node, 0);
	return row;
}

void py_modules__need(struct py_modules *modules, const struct thread *thread,
		      struct module_node *node, uint64_t since_ns)
{
	const struct span *around = thread__top(thread);
	struct row *row = label__row(module_tree__label(&modules->tree, node),
				     around ? around->pipeline : NULL);

	locate(row, node->class);
	py_needs__add(modules->needs,
		      (struct py_need){ node->class->forward, NEED_STAGE, row, since_ns });
}
