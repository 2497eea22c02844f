/*
 * How a runtime takes part in collecting, without the collector knowing it.
 *
 * An observer is told of each span as it begins and ends, and of each snapshot as it is built. It
 * keeps its own statistics. What it must remember of one span, thread or row goes in an extra: a
 * block of memory that hangs from that, and that only its owner can find.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct branch;
struct builder;
struct device_usage;
struct module_call;
struct node;
struct row;
struct snapshot_row;
struct span;
struct thread;

/* Each may be NULL. */
struct observer_ops {
	/* A new span has come to the top of the thread's stack. */
	void (*enter)(void *context, struct thread *thread);
	/* The top span is about to leave the stack: it has ended, yielded or been abandoned. */
	void (*leave)(void *context, struct thread *thread, uint64_t now_ns);
	/* A span has been added to its row. `outer` is an open span of the same row, or NULL. */
	void (*count)(void *context, const struct thread *thread, struct span *span,
		      struct span *outer, uint64_t now_ns);
	/* A span that has extras is about to be freed, whether or not it was counted. */
	void (*release)(void *context, struct span *span);
	/* The same three for the call of a module that has no span. Once it ends, it is just above
	 * the top. */
	void (*enter_module)(void *context, struct thread *thread);
	void (*count_module)(void *context, struct thread *thread, const struct module_call *outer,
			     uint64_t now_ns);
	void (*release_module)(void *context, struct thread *thread);
	/* The statistics start afresh. */
	void (*reset)(void *context);

	void (*begin_snapshot)(void *context);
	/* May change the time that a row is sorted by, which starts as its total. */
	void (*rank_row)(void *context, const struct row *row, uint64_t *rank_ns);
	/* Adds to a row's copy. `usage` is the part of the row's that lies in the period. */
	void (*fill_row)(void *context, struct builder *builder, const struct row *row,
			 const struct device_usage *usage, struct snapshot_row *copy);
	/* Adds a node's part to its branch, which several nodes may share. */
	void (*fill_branch)(void *context, struct builder *builder, const struct node *node,
			    struct branch *branch);
	/* Adds lists and notes to a snapshot that has all of the collector's own. */
	void (*end_snapshot)(void *context, struct builder *builder);
};

struct observer {
	const struct observer_ops *ops;
	void *context;
	struct observer *next;
};

#define observers__notify(first, op, ...)                                                          \
	for (const struct observer *each_ = (first); each_; each_ = each_->next)                   \
		if (each_->ops->op)                                                                \
	each_->ops->op(each_->context, ##__VA_ARGS__)

struct extra {
	struct extra *next;
	const void *owner;
	uint64_t data[];
};

/* The owner's extra in this list, or NULL. */
static inline void *extras__find(struct extra *list, const void *owner)
{
	while (list && list->owner != owner)
		list = list->next;
	return list ? list->data : NULL;
}

/* The same, but adds a zeroed extra if the owner has none. NULL when out of memory. */
void *extras__get(struct extra **list, const void *owner, size_t size);
void extras__free(struct extra **list);
