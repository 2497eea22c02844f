/* What is left of a command line. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "base/command_line.h"

/* `line` has a | between arguments. */
static void check(const char *line, const char *expected)
{
	char arguments[256], out[256];

	snprintf(arguments, sizeof(arguments), "%s", line);
	for (char *bar = arguments; (bar = strchr(bar, '|')); bar++)
		*bar = '\0';
	command_line__redact(out, sizeof(out), arguments, strlen(line) + 1);
	assert_string_equal(out, expected);
	command_line__redact_text(out, sizeof(out), out);
	assert_string_equal(out, expected);
}

static void options_keep_only_their_names(void **state)
{
	check("serve|--hf-token|S|--api-key=S|-pS|S|S", "serve --hf-token ... --api-key=... -p...");
	check("serve|--fp16|--port|80|-v|--Mode=S", "serve --fp16 --port ... -v ...");
	check("serve|--maxTokens|5|--url|https://u:S@host/?k=S", "serve --maxTokens ... --url ...");
	check("serve|--prompt|say --this -x|-n", "serve --prompt ... -n");
	check("serve|-v|--|--S|-S", "serve -v ...");
	check("serve|||", "serve");
	check("", "");
}

static void a_value_may_begin_with_a_dash(void **state)
{
	check("serve|--seed|-5|--id|-Sabc|--name|--S3x_Q", "serve --seed ... --id ... --name ...");
	check("serve|--password|--hunter2|--API_KEY|-s", "serve --password ...");
	check("serve|--pem|-----BEGIN S|--x", "serve --pem ... --x");
}

static void interpreters_keep_their_script_or_module(void **state)
{
	check("/bin/python3.11|-u|serve.py|S|--k|S", "/bin/python3.11 -u serve.py ... --k ...");
	check("python|-X|S|-WS|-um|app.main|S", "python -X ... -W... -um app.main ...");
	check("python|-mapp|S", "python -mapp ...");
	check("python|-c|S|S|--fork", "python -c ... --fork");
	check("python|-ucS|S", "python -uc...");
	check("python|-|S", "python ...");
	check("python|https://u:S@host/a.py", "python https...");
	check("python-worker|S", "python-worker ...");
	check("bash|run.sh|S", "bash run.sh ...");
	check("sh|-c|S|S", "sh -c ...");
}

static void a_title_is_a_command_line(void **state)
{
	char out[64];

	command_line__redact_text(out, sizeof(out), "gunicorn: worker  [S] --token S   ");
	assert_string_equal(out, "gunicorn: ... --token ...");
	check("ray::Worker.run", "ray::Worker.run");
	check("worker[token=S]", "worker[token...");
	check("user:S@host", "user...");
	command_line__redact_text(out, 8, "program --option");
	assert_string_equal(out, "program");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_keep_only_their_names),
		cmocka_unit_test(a_value_may_begin_with_a_dash),
		cmocka_unit_test(interpreters_keep_their_script_or_module),
		cmocka_unit_test(a_title_is_a_command_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
