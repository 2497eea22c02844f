/* inspect -p PID [NAME] */
#include "cli/actions.h"

#include <errno.h>
#include <signal.h>

#include "cli/output_file.h"
#include "inspect/inspect.h"

/* Returns -1, with errno, on failure. */
static int write_document(const json_t *document, enum execprof_format format, bool brief,
			  struct output_file *output)
{
	bool ok = true;

	if (output_file__begin(output))
		return -1;
	if (format == EXECPROF_JSON) {
		ok = !json_dumpf(document, output->stream, JSON_INDENT(2)) ||
		     ferror(output->stream);
		fputc('\n', output->stream);
	} else {
		inspect__print(document, brief, output->stream);
	}
	return report__flush(ok, output->stream) ?: output_file__commit(output);
}

int action__inspect(const struct options *options)
{
	const struct inspect_options wanted = {
		.name = options->file_count ? options->files[0] : NULL,
		.generated = options->source,
		.strings = options->strings,
		.brief = options->style.format != EXECPROF_JSON && !options->file_count &&
			 !options->source,
	};
	struct output_file output = { 0 };
	struct execprof_error error;
	json_t *document = NULL;
	bool failed;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!output_file__open(&output, options->output, &error))
		document = inspect__process(options->pids.items[0], &wanted, &error);
	failed = !document;
	if (document && write_document(document, options->style.format, wanted.brief, &output) &&
	    errno != EPIPE)
		failed = output_file__fail(output.path, "", &error);
	output_file__close(&output);
	json_decref(document);
	return failed ? print_error(&error) : EXIT_SUCCESS;
}
