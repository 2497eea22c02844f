/* A snapshot's strings, look-ups and public accessors. */
#include "snapshot/snapshot.h"

#include "base/text.h"
#include "snapshot/schema.h"

void *snapshot__item(struct execprof_snapshot *snapshot, struct records *array, size_t item_size,
		     struct map *known, const void *key, size_t key_size)
{
	size_t *index = map__get(known, key, key_size);

	if (!index && records__add(array, item_size) &&
	    (index = map__add(known, key, key_size, sizeof(*index))))
		*index = array->count - 1;
	return snapshot__check(snapshot, index ? array->items + *index * item_size : NULL);
}

static const char *find_text(const struct execprof_snapshot *snapshot, const char *text)
{
	return text ? map__get(&snapshot->texts, text, strlen(text) + 1) : NULL;
}

const char *snapshot__keep(struct execprof_snapshot *snapshot, const char *raw)
{
	char text[SNAPSHOT_TEXT_MAX], *copy;
	const char *kept = find_text(snapshot, raw);
	size_t size;

	if (kept || !raw)
		return kept;
	text__escape(text, sizeof(text), raw);
	kept = find_text(snapshot, text);
	if (kept)
		return kept;
	size = strlen(text) + 1;
	copy = snapshot__check(snapshot, map__add(&snapshot->texts, text, size, size));
	return copy ? memcpy(copy, text, size) : NULL;
}

struct row_name snapshot__keep_name(struct execprof_snapshot *snapshot, struct row_name name)
{
	name.name = snapshot__keep(snapshot, name.name);
	name.pipeline = snapshot__keep(snapshot, name.pipeline);
	return name;
}

bool snapshot__add_note(struct execprof_snapshot *snapshot, const char *note)
{
	const char *copy = snapshot__keep(snapshot, note);
	const char **slot;

	if (!copy || map__get_id(&snapshot->noted, (uintptr_t)copy))
		return copy;
	slot = snapshot__add(snapshot, &snapshot->notes);
	if (slot) {
		*slot = copy;
		map__put_id(&snapshot->noted, (uintptr_t)copy, snapshot);
	}
	return slot;
}

struct branch *snapshot__branch(struct execprof_snapshot *snapshot, struct map *known,
				const struct branch *parent, struct row_name row)
{
	const struct {
		struct row_name row;
		uint64_t parent;
	} key = { snapshot__keep_name(snapshot, row),
		  parent ? (uint64_t)(parent - snapshot->tree.items) : UINT64_MAX };
	struct branch *branch =
		snapshot__find_or_add(snapshot, &snapshot->tree, known, &key, sizeof(key));

	if (branch) {
		branch->row = key.row;
		branch->nested = key.parent != UINT64_MAX;
		branch->parent = branch->nested ? key.parent : 0;
	}
	return branch;
}

struct histogram *snapshot__add_durations(struct execprof_snapshot *snapshot, struct histogram *sum,
					  const struct histogram *part)
{
	if (part && !sum)
		sum = snapshot__check(snapshot, calloc(1, sizeof(*sum)));
	if (part && sum)
		snapshot->incomplete |= !histogram__merge(sum, part);
	return sum;
}

void snapshot__add_echo(struct execprof_snapshot *snapshot, const struct snapshot_row *component)
{
	struct snapshot_row *echo = snapshot__add(snapshot, &snapshot->tables[EXECPROF_METHODS]);

	if (!echo)
		return;
	*echo = *component;
	echo->durations = snapshot__add_durations(snapshot, NULL, component->durations);
	echo->stalled.durations =
		snapshot__add_durations(snapshot, NULL, component->stalled.durations);
	echo->recent_ns = (typeof(echo->recent_ns)){ 0 };
	array__for_each(ns, &component->recent_ns) {
		uint64_t *copy = snapshot__add(snapshot, &echo->recent_ns);

		if (copy)
			*copy = *ns;
	}
}

void snapshot_row__free(struct snapshot_row *entry)
{
	histogram__delete(entry->durations);
	histogram__delete(entry->stalled.durations);
	array__free(&entry->recent_ns);
	array__free(&entry->by_process);
}

bool row_name__equals(struct row_name a, struct row_name b)
{
	return a.table == b.table && !text__compare(a.name, b.name) &&
	       !text__compare(a.pipeline, b.pipeline);
}

const struct snapshot_row *snapshot__find(const struct execprof_snapshot *snapshot,
					  struct row_name name)
{
	const struct row_name key = { find_text(snapshot, name.name),
				      find_text(snapshot, name.pipeline), name.table };

	return name.pipeline && !key.pipeline ? NULL : map__get(&snapshot->rows, &key, sizeof(key));
}

const char *snapshot__name_process(const struct execprof_snapshot *snapshot, size_t index,
				   char out[PROCESS_NAME_MAX])
{
	const struct snapshot_process *process = &snapshot->processes.items[index];

	snprintf(out, PROCESS_NAME_MAX, "process %d", process->pid);
	return process->file ?: out;
}

bool snapshot__repeats_component(const struct execprof_snapshot *snapshot,
				 const struct snapshot_row *entry)
{
	return entry->table == EXECPROF_METHODS &&
	       snapshot__find(snapshot, (struct row_name){ entry->row.name, entry->row.pipeline,
							   EXECPROF_COMPONENTS });
}

static bool has_pipeline_run(const struct execprof_snapshot *snapshot, const char *pipeline)
{
	const char *interned = find_text(snapshot, pipeline);

	array__for_each(entry, &snapshot->tables[EXECPROF_METHODS]) {
		if (interned && entry->row.pipeline == interned && row__has_run(&entry->row))
			return true;
	}
	return false;
}

bool snapshot__may_omit(const struct execprof_snapshot *snapshot, const struct snapshot_row *entry)
{
	if (entry->table == EXECPROF_MODULES)
		return snapshot->lacks_modules;
	return entry->table == EXECPROF_METHODS && (entry->callee || entry->lacks_callee) &&
	       has_pipeline_run(snapshot, entry->row.pipeline);
}

bool snapshot__may_omit_in(const struct execprof_snapshot *snapshot, size_t process,
			   const struct snapshot_row *entry)
{
	const char *pipeline = find_text(snapshot, entry->row.pipeline);

	if (entry->table == EXECPROF_MODULES)
		return snapshot->processes.items[process].lacks_modules;
	if (!snapshot__may_omit(snapshot, entry))
		return false;
	array__for_each(other, &snapshot->tables[EXECPROF_METHODS]) {
		const struct process_row *part = &other->by_process.items[process];

		if (other->row.pipeline == pipeline &&
		    (part->calls || part->open_calls || part->sampled_ns))
			return true;
	}
	return false;
}

bool snapshot__has_pipelines(const struct execprof_snapshot *snapshot)
{
	snapshot__for_each_row(entry, snapshot) {
		if (entry->row.pipeline && row__has_run(&entry->row))
			return true;
	}
	return false;
}

bool snapshot__has_timed_calls(const struct execprof_snapshot *snapshot)
{
	snapshot__for_each_row(entry, snapshot) {
		if (row__has_run(&entry->row))
			return true;
	}
	return false;
}

const struct execprof_overview *execprof_snapshot__overview(const struct execprof_snapshot *s)
{
	return &s->overview;
}

const struct execprof_row *execprof_snapshot__row(const struct execprof_snapshot *s,
						  enum execprof_table table, size_t index)
{
	if (table >= TABLES || index >= s->tables[table].count)
		return NULL;
	return &s->tables[table].items[index].row;
}

const struct execprof_row *execprof_snapshot__find(const struct execprof_snapshot *s,
						   enum execprof_table table, const char *name,
						   const char *pipeline)
{
	const struct execprof_row *row;

	for (size_t i = 0; (row = execprof_snapshot__row(s, table, i)); i++) {
		if (!text__compare(row->name, name) &&
		    (!pipeline || !text__compare(row->pipeline, pipeline)))
			break;
	}
	return row;
}

/* A pipeline's first branch is its outermost method, since parents come before children. */
const struct execprof_row *execprof_snapshot__pipeline(const struct execprof_snapshot *s,
						       const char *name)
{
	array__for_each(branch, &s->tree) {
		if (name && !text__compare(branch->row.pipeline, name))
			return execprof_snapshot__find(s, EXECPROF_METHODS, branch->row.name, name);
	}
	return execprof_snapshot__find(s, EXECPROF_METHODS, name, NULL);
}

const struct execprof_function *execprof_snapshot__function(const struct execprof_snapshot *s,
							    size_t index)
{
	return index < s->functions.count ? &s->functions.items[index] : NULL;
}

const struct execprof_call *execprof_snapshot__running(const struct execprof_snapshot *s,
						       size_t index)
{
	array__for_each(thread, &s->threads) {
		if (index < thread->running.count)
			return &thread->running.items[index].call;
		index -= thread->running.count;
	}
	return NULL;
}

const struct execprof_site *execprof_snapshot__site(const struct execprof_snapshot *s, size_t index)
{
	return index < s->sites.count ? &s->sites.items[index] : NULL;
}

const struct execprof_group *execprof_snapshot__group(const struct execprof_snapshot *s,
						      size_t index)
{
	return index < s->groups.count ? &s->groups.items[index].group : NULL;
}

const struct execprof_member *execprof_snapshot__member(const struct execprof_snapshot *s,
							size_t group, size_t index)
{
	if (group >= s->groups.count || index >= s->groups.items[group].members.count)
		return NULL;
	return &s->groups.items[group].members.items[index];
}

const char *execprof_snapshot__note(const struct execprof_snapshot *s, size_t index)
{
	return index < s->notes.count ? s->notes.items[index] : NULL;
}

void execprof_snapshot__free(struct execprof_snapshot *s)
{
	if (!s)
		return;
	snapshot__for_each_row(entry, s)
		snapshot_row__free(entry);
	array__for_each(group, &s->groups)
		array__free(&group->members);
	array__for_each(request, &s->slowest)
		array__free(&request->stages);
	array__for_each(thread, &s->threads)
		array__free(&thread->running);
	array__for_each(generation, &s->generation) {
		histogram__delete(generation->first_token.durations);
		histogram__delete(generation->between_tokens.durations);
	}
	array__for_each(entry, &s->unlisted)
		snapshot_row__free(entry);
	array__free(&s->unlisted);
	array__free(&s->halide);
	for (const struct field *field = schema; field->name; field++) {
		if (field->type == FIELD_LIST)
			free(((struct records *)field__in(field, s))->items);
	}
	map__clear(&s->rows, NULL);
	map__clear(&s->noted, NULL);
	map__clear(&s->texts, free);
	free(s);
}
