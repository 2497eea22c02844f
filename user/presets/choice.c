#include "presets/choice.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "presets/file.h"

const char *const runtime_titles[RUNTIMES] = { "ExecuTorch", "Halide" };

#define FRAMEWORKS(...) ((const struct preset *const[]){ __VA_ARGS__, NULL })

static const struct {
	const char *name;
	struct choice choice;
} choices[] = {
	{ "auto", { FRAMEWORKS(&preset_diffusers, &preset_max), { true, true }, .is_auto = true } },
	{ "none" },
	{ "diffusers", { FRAMEWORKS(&preset_diffusers) } },
	{ "max", { FRAMEWORKS(&preset_max) } },
	{ "executorch", { .runtimes[RUNTIME_EXECUTORCH] = true } },
	{ "halide", { .runtimes[RUNTIME_HALIDE] = true } },
};

int choice__make(struct choice *choice, const char *name, struct execprof_error *error)
{
	FILE *file;
	int status;

	name = name ?: "auto";
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		*choice = choices[i].choice;
		if (!strcmp(name, choices[i].name))
			return 0;
	}
	*choice = (struct choice){ 0 };
	file = fopen(name, "re");
	if (!file)
		return error__usage(
			error,
			"--preset %s: expected auto, none, diffusers, max, executorch, halide or a file (%s)",
			name, strerror(errno));
	status = preset_file__read(&choice->patterns, file, name, error);
	fclose(file);
	return status;
}

void choice__free(struct choice *choice)
{
	patterns__free(&choice->patterns);
}
