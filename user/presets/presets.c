#include "presets/presets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"

#define FILE_BYTES_MAX (256 << 10)

/* The Makefile turns each file in presets/ into an entry. */
static const struct built_in {
	const char *name;
	const char *text;
} built_ins[] = {
#include "built_in_presets.inc"
};

static const struct built_in *find_built_in(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++) {
		if (!strcmp(built_ins[i].name, name))
			return &built_ins[i];
	}
	return NULL;
}

void presets__names(char *out, size_t size)
{
	snprintf(out, size, "auto, none");
	for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++)
		text__append(out, size, ", %s", built_ins[i].name);
}

bool presets__is_name(const char *word)
{
	return !strcmp(word, "auto") || !strcmp(word, "none") || find_built_in(word);
}

bool presets__next_word(const char **rest, char word[PATH_MAX])
{
	const char *end;

	if (!*rest)
		return false;
	/* A file's name may have a comma in it. */
	end = access(*rest, F_OK) ? strchrnul(*rest, ',') : strchr(*rest, '\0');
	snprintf(word, PATH_MAX, "%.*s", (int)(end - *rest), *rest);
	*rest = *end ? end + 1 : NULL;
	return true;
}

/* Takes over `preset`, which may be NULL after a failure. A built-in one is added only once. */
static int add(struct presets *presets, struct preset *preset, struct execprof_error *error)
{
	struct preset **slot;

	if (!preset)
		return -1;
	array__for_each(other, &presets->list) {
		if (!preset->is_built_in || !(*other)->is_built_in ||
		    strcmp((*other)->name, preset->name) != 0)
			continue;
		(*other)->is_chosen |= preset->is_chosen;
		preset__free(preset);
		return 0;
	}
	slot = array__add(&presets->list);
	if (!slot) {
		preset__free(preset);
		return error__no_memory(error);
	}
	*slot = preset;
	presets->has_python |= !preset->runtimes[0] && !preset->is_on_request;
	return 0;
}

static int add_built_in(struct presets *presets, const struct built_in *built_in, bool is_chosen,
			struct execprof_error *error)
{
	char file[NAME_MAX];
	struct preset *preset;

	snprintf(file, sizeof(file), "%s.preset", built_in->name);
	preset = preset__parse(strdup(built_in->text), file, error);
	if (preset && preset->is_on_request && !is_chosen) {
		preset__free(preset);
		return 0;
	}
	if (preset) {
		preset->is_built_in = true;
		preset->is_chosen = is_chosen;
	}
	return add(presets, preset, error);
}

static int add_file(struct presets *presets, const char *path, struct execprof_error *error)
{
	FILE *file = fopen(path, "re");
	char names[512], *text;
	struct preset *preset;
	size_t size;

	if (!file) {
		const char *cause = strerror(errno);

		presets__names(names, sizeof(names));
		return error__usage(error, "--preset %s: expected %s or a file (%s)", path, names,
				    cause);
	}
	text = text_file__read(file, FILE_BYTES_MAX, &size);
	if (!text || strlen(text) < size) {
		error__usage(error, "--preset %s: %s; expected a short file of text", path,
			     text ? "it is binary" : text_file__cause(errno));
		free(text);
		fclose(file);
		return -1;
	}
	fclose(file);
	preset = preset__parse(text, path, error);
	if (preset)
		preset->is_chosen = true;
	return add(presets, preset, error);
}

static int add_word(struct presets *presets, const char *word, struct execprof_error *error)
{
	if (find_built_in(word))
		return add_built_in(presets, find_built_in(word), true, error);
	if (!presets__is_name(word))
		return add_file(presets, word, error);
	for (size_t i = 0; !strcmp(word, "auto") && i < ARRAY_SIZE(built_ins); i++) {
		if (add_built_in(presets, &built_ins[i], false, error))
			return -1;
	}
	return 0;
}

static int index_rule(struct presets *presets, struct rule *rule, struct execprof_error *error)
{
	const size_t length = strlen(rule->function);
	struct rule *last = map__get(&presets->rules, rule->function, length);
	size_t i = 0;

	while (last && last->namesake)
		last = (struct rule *)last->namesake;
	if (last)
		last->namesake = rule;
	else if (!map__put(&presets->rules, rule->function, length, rule))
		return error__no_memory(error);
	if (!rule__is_whole(rule) || !rule->preset->has_direct_methods)
		return 0;
	while (presets->requests[i] && strcmp(presets->requests[i], rule->function) != 0)
		i++;
	if (i == PRESETS_REQUESTS_MAX)
		return error__usage(
			error,
			"--preset: the wholes call methods of more than %d names; use fewer presets",
			PRESETS_REQUESTS_MAX);
	presets->requests[i] = rule->function;
	return 0;
}

int presets__load(struct presets *presets, const struct execprof_options *options,
		  struct execprof_error *error)
{
	const char *rest = options->preset ?: "auto";
	char word[PATH_MAX];

	while (presets__next_word(&rest, word)) {
		if (add_word(presets, word, error))
			return -1;
	}
	if (options->tensor_ops && add_word(presets, "tensor-ops", error))
		return -1;
	array__for_each(preset, &presets->list) {
		array__for_each(rule, &(*preset)->rules) {
			if (index_rule(presets, rule, error))
				return -1;
		}
	}
	return 0;
}

void presets__free(struct presets *presets)
{
	array__for_each(preset, &presets->list)
		preset__free(*preset);
	array__free(&presets->list);
	map__clear(&presets->rules, NULL);
}

const struct rule *presets__rule(const struct presets *presets, const char *function)
{
	return map__get(&presets->rules, function, strlen(function));
}

static bool is_defined_in_class(const struct rule *rule, const char *qualname)
{
	const char *class = preset__class_name(rule->attribute);

	return text__begins(qualname, class) && qualname[strlen(class)] == '.';
}

const struct rule *presets__rule_of(const struct presets *presets, const char *qualname)
{
	const char *dot = strrchr(qualname, '.');
	const struct rule *rule = presets__rule(presets, dot ? dot + 1 : qualname);

	while (rule && rule__is_model(rule) && !is_defined_in_class(rule, qualname))
		rule = rule->namesake;
	return rule;
}

const struct preset *presets__find_runtime(const struct presets *presets, const char *name)
{
	array__for_each(preset, &presets->list) {
		if (globs__match((*preset)->runtimes, name))
			return *preset;
	}
	return NULL;
}

int presets__copy_patterns(const struct presets *presets, enum pattern_kind kind,
			   struct patterns *to, struct execprof_error *error)
{
	for (int need = PATTERN_REQUIRED; need <= PATTERN_OFFERED; need++) {
		array__for_each(preset, &presets->list) {
			if (!(kind == PATTERN_PY && (*preset)->imports[0]) &&
			    patterns__copy(to, &(*preset)->patterns, kind, need, error))
				return -1;
		}
	}
	return 0;
}
