/* What is left of a command line, and of the texts in which PyTorch quotes values. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/command_line.h"
#include "base/literals.h"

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

static void quoted_values_go_and_quoted_names_stay(void **state)
{
	static const char *const cases[][2] = {
		{ "L['prompt'] == 'a red fox'", "L['prompt'] == '...'" },
		{ "0/0: keys == [\"it's\", 'a\\'b c', b'xyzzy', 'S']",
		  "0/0: keys == [\"...\", '...', b'...', '.']" },
		{ "L['a'] == L['b'].size()[0]", "L['a'] == L['b'].size()[0]" },
		{ "prompt == 'cut sho", "prompt == '..." },
		{ "args in use, don't: ConstantVariable(str: 'secret')\nfor 'x'",
		  "args in use, don't: ConstantVariable(str: '...')\nfor 'x'" },
		{ "tensor 'seen['a red fox']' size", "tensor 'seen['...']' size" },
		{ "not ___dict_contains('a fox', L['m']._modules['0'])",
		  "not ___dict_contains('...', L['m']._modules['0'])" },
		{ "tensor 'x' size mismatch", "tensor 'x' size mismatch" },
	};
	char text[128];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(text, sizeof(text), "%s", cases[i][0]);
		literals__hide(text);
		assert_string_equal(text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_keep_only_their_names),
		cmocka_unit_test(a_value_may_begin_with_a_dash),
		cmocka_unit_test(interpreters_keep_their_script_or_module),
		cmocka_unit_test(a_title_is_a_command_line),
		cmocka_unit_test(quoted_values_go_and_quoted_names_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
