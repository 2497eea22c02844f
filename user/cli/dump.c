#include "cli/dump.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/sudo_user.h"
#include "cli/options.h"
#include "cli/output_file.h"
#include "report/npy.h"

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool is_empty(int directory)
{
	struct dirent **entries = NULL;
	const int count = scandirat(directory, ".", &entries, is_entry, NULL);

	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return !count;
}

int dump_directory__open(struct dump_directory *directory, const char *path,
			 struct execprof_error *error)
{
	const struct destination *destination = &directory->destination;

	*directory = (struct dump_directory){ path, .fd = -1 };
	if (destination__find(&directory->destination, path, error))
		return -1;
	directory->created = !mkdirat(destination->directory, destination->name, 0700);
	if (directory->created || errno == EEXIST)
		directory->fd = openat(destination->directory, destination->name,
				       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory->fd < 0)
		return error__set(
			error,
			"cannot use %s for tensors: %s; name a new directory within one that is writable",
			path, strerror(errno));
	if (!is_empty(directory->fd))
		return error__set(error, "%s is not empty; give --dump-tensors a new directory",
				  path);
	if (directory->created)
		sudo_user__chown(directory->fd);
	return 0;
}

/* finish() must be called even if this fails. */
static bool create(struct output_file *file, struct dump_directory *directory, const char *name)
{
	if (output_file__open_in(file, directory->fd, name))
		return false;
	file->mode = 0600;
	return !output_file__begin(file);
}

static bool finish(struct output_file *file, bool ok)
{
	const bool committed = ok && !output_file__commit(file);

	output_file__close(file);
	return committed;
}

static bool is_truncated(const struct tensor *tensor)
{
	return tensor->elements < tensor->header->elements;
}

/* The program names its operators, so only harmless characters are kept. */
static void name_file(const struct tensor *tensor, char out[NAME_MAX])
{
	const struct instruction_name *maker = &tensor->header->maker;
	char *to = out;

	snprintf(out, NAME_MAX, "%s", tensor->header->is_output ? "output" : "");
	if (!out[0]) {
		instruction__add_position(maker, out, NAME_MAX);
		text__append(out, NAME_MAX, "_");
		instruction__add_name(maker, out, NAME_MAX / 2);
	}
	for (const char *from = out; *from; from++) {
		from += text__begins(from, "::");
		*to++ = (char)(isalnum((unsigned char)*from) || strchr("_-", *from) ? *from : '.');
	}
	*to = '\0';
	if (!tensor->is_alone)
		text__append(out, NAME_MAX, ".%zu", tensor->ordinal);
	text__append(out, NAME_MAX, "%s.npy", is_truncated(tensor) ? ".truncated" : "");
}

/* A truncated tensor is written with one dimension. */
static bool write_tensor(struct dump_directory *directory, const struct tensor *tensor,
			 const char *name)
{
	const struct dumped_tensor *header = tensor->header;
	const int32_t flat_size = (int32_t)tensor->elements, flat_stride = 1;
	const bool is_flat = is_truncated(tensor);
	struct output_file file;

	if (!create(&file, directory, name))
		return finish(&file, false);
	npy__write(&(struct npy_array){ tensor->type->numpy, tensor->type->bytes, tensor->data,
					is_flat ? 1 : header->dimensions,
					is_flat ? &flat_size : header->sizes,
					is_flat ? &flat_stride : header->strides },
		   file.stream);
	return finish(&file, true);
}

static json_t *describe(const struct tensor *tensor, const char *file)
{
	const struct dumped_tensor *header = tensor->header;
	char name[sizeof(header->maker) * 4] = "";
	json_t *shape = json_array();

	instruction__add_name(&header->maker, name, sizeof(name));
	for (size_t i = 0; i < header->dimensions; i++)
		json_array_append_new(shape, json_integer(header->sizes[i]));
	return json_pack("{ss so ss? sI ss so sb}", "file", file, "position",
			 header->is_output ? json_null() : json_integer(header->maker.position),
			 "operator", header->is_output ? NULL : name, "index",
			 (json_int_t)tensor->ordinal, "dtype", tensor->type->name, "shape", shape,
			 "truncated", is_truncated(tensor));
}

/* Takes over `list`. */
static bool write_index(struct dump_directory *directory, const struct tensors *tensors,
			json_t *list)
{
	char method[sizeof(struct instruction_name) * 4] = "";
	const struct instruction_name *first = &tensors->list.items->header->maker;
	struct output_file file;
	json_t *index;
	bool written;

	text__append(method, sizeof(method), "%.*s", (int)sizeof(first->method) - 1, first->method);
	index = json_pack("{ss sb sI so}", "method", method, "whole", tensors->is_whole, "left_out",
			  (json_int_t)tensors->left_out, "tensors", list);
	written = create(&file, directory, "index.json") &&
		  !json_dumpf(index, file.stream, JSON_INDENT(2)) &&
		  fputc('\n', file.stream) != EOF;
	json_decref(index);
	return finish(&file, written);
}

int dump_directory__write(struct dump_directory *directory, const struct tensors *tensors,
			  struct execprof_error *error)
{
	size_t truncated = 0;
	char name[NAME_MAX];
	json_t *list;

	if (!tensors->list.count)
		return error__set(
			error,
			"no tensor was dumped: no execution of ExecuTorch began while tracing; trace for longer");
	list = json_array();
	array__for_each(tensor, &tensors->list) {
		name_file(tensor, name);
		if (!write_tensor(directory, tensor, name)) {
			json_decref(list);
			return output_file__fail(directory->path, "some tensors are missing",
						 error);
		}
		json_array_append_new(list, describe(tensor, name));
		truncated += is_truncated(tensor);
	}
	if (!write_index(directory, tensors, list))
		return output_file__fail(directory->path, "the tensors have no index", error);
	fprintf(stderr,
		PROGRAM ": wrote %zu tensors to %s, %zu of them truncated; %llu left out%s\n",
		tensors->list.count, directory->path, truncated,
		(unsigned long long)tensors->left_out,
		tensors->is_whole ? "" : "; the execution had not ended");
	return 0;
}

void dump_directory__close(struct dump_directory *directory)
{
	if (!directory->path)
		return;
	if (directory->fd >= 0)
		close(directory->fd);
	if (directory->created) /* this fails unless it is empty */
		unlinkat(directory->destination.directory, directory->destination.name,
			 AT_REMOVEDIR);
	destination__close(&directory->destination);
}
