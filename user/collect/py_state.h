/* What the Python tracer keeps in each span and row. The collector stores it and never reads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct preset;
struct rule;

struct py_span {
	uint64_t subject;	/* the object that was called */
	uint64_t subject_type;	/* that object's type, inside any wrappers */
	uint64_t code;		/* the code object that runs */
	uint64_t callees_place; /* of a request: see py_event */
	uint64_t stack_base;	/* of a request: where its first frame is */
	uint64_t caller;	/* of a call that was under way: the frame that it returns to */
	const struct preset *preset; /* of a request */
	const struct rule *rule;     /* of a stage that is a method of a class */
	bool awaits_entry; /* the span was opened ahead of its entry event, which may yet come */
};

struct py_row {
	uint64_t seen_code;  /* the code object that a call was last seen in */
	uint64_t stage_code; /* the one that seen_code wraps */
	bool located;	     /* the row's file and line have been looked for */
	/* How the starts of its calls were seen: as calls of an instance, or as frames. */
	bool by_instance, by_frame;
};
