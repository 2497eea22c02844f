/* Folded stacks, as flamegraph.pl and speedscope read them: `outer;inner NANOSECONDS`. */
#include "report/report.h"

#include <inttypes.h>

#include "report/flame.h"

/* The format has no quoting, so a semicolon is escaped as a control character is. */
static void print_text(const char *text, FILE *out)
{
	for (; *text; text++) {
		if (*text == ';')
			fputs("\\x3b", out);
		else
			fputc(*text, out);
	}
}

static void print_frame(const struct flame_frame *frame, FILE *out)
{
	const char *mark = flame_frame__mark(frame);

	print_text(frame->name, out);
	if (frame->sample && frame->sample->module) {
		fputs(" (", out);
		print_text(frame->sample->module, out);
		fprintf(out, ":%u)", frame->sample->line);
	}
	if (mark) {
		fputs(" [", out);
		print_text(mark, out);
		fputc(']', out);
	}
}

static void print_line(const struct flame *flame, const struct flame_frame *innermost, FILE *out)
{
	const struct flame_frame *path[FLAME_DEPTH_MAX], *frame = innermost;

	for (; frame->depth; frame = &flame->frames.items[frame->parent])
		path[frame->depth] = frame;
	print_frame(frame, out);
	for (int depth = 1; depth <= innermost->depth; depth++) {
		fputc(';', out);
		print_frame(path[depth], out);
	}
	fprintf(out, " %" PRIu64 "\n", innermost->ns - innermost->children_ns);
}

bool report__folded(const struct execprof_snapshot *snapshot, FILE *out)
{
	struct flame flame;
	const bool ok = flame__build(&flame, snapshot);

	array__for_each(frame, &flame.frames) {
		if (ok && frame->ns > frame->children_ns)
			print_line(&flame, frame, out);
	}
	array__free(&flame.frames);
	return ok;
}
