#include "target/debug_file.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "target/maps.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_BYTES_MAX 64
#define CHECKED_BYTES_MAX (4ULL << 30)

/* What a file says of its debug file. Each member is empty where the file does not say. */
struct references {
	char build_id[2 * BUILD_ID_BYTES_MAX + 1];
	char name[NAME_MAX + 1];
	uint32_t checksum;
};

bool binary__is_stripped(const struct binary *binary)
{
	return !binary__section(binary, ".symtab");
}

/* Returns how many bytes it has read. */
static size_t read_section(const struct binary *binary, const char *name, void *out, size_t size)
{
	const struct section *section = binary__section(binary, name);
	const ssize_t got = section ? pread(binary->fd, out, MIN(size, section->header.sh_size),
					    (off_t)section->header.sh_offset)
				    : 0;

	return MAX(got, 0);
}

static void read_build_id(const struct binary *binary, char *out)
{
	struct {
		Elf64_Nhdr header;
		char owner[sizeof("GNU")];
		uint8_t id[BUILD_ID_BYTES_MAX];
	} note = { 0 };
	const size_t size = read_section(binary, ".note.gnu.build-id", &note, sizeof(note));

	if (offsetof(typeof(note), id) + note.header.n_descsz > size)
		return;
	for (size_t i = 0; i < note.header.n_descsz; i++)
		snprintf(out + 2 * i, 3, "%02x", note.id[i]);
}

static struct references references_of(const struct binary *binary)
{
	struct references references = { "" };
	char link[sizeof(references.name) + sizeof(references.checksum)] = "";
	const size_t size = read_section(binary, ".gnu_debuglink", link, sizeof(link));
	const size_t checksum_at = roundup(strnlen(link, size) + 1, sizeof(references.checksum));

	read_build_id(binary, references.build_id);
	if (checksum_at + sizeof(references.checksum) <= size && !strchr(link, '/')) {
		memcpy(references.name, link, checksum_at);
		memcpy(&references.checksum, link + checksum_at, sizeof(references.checksum));
	}
	return references;
}

static bool has_checksum(const struct binary *binary, uint32_t checksum)
{
	unsigned char chunk[32 << 10];
	uint64_t done = 0, sum = 0;
	ssize_t got;

	while (done < CHECKED_BYTES_MAX &&
	       (got = pread(binary->fd, chunk, sizeof(chunk), (off_t)done)) > 0) {
		sum = crc32(sum, chunk, got);
		done += got;
	}
	return sum == checksum;
}

static struct binary *open_if_matching(const struct process *process, const char *path,
				       const struct references *wanted)
{
	struct binary *found = binary__open(maps__open_path(process, path), path);

	if (found && !binary__is_stripped(found) &&
	    (wanted->build_id[0] ? !strcmp(references_of(found).build_id, wanted->build_id)
				 : has_checksum(found, wanted->checksum)))
		return found;
	binary__put(found);
	return NULL;
}

static void path_by_build_id(const struct references *references, char out[PATH_MAX])
{
	snprintf(out, PATH_MAX, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", references->build_id,
		 references->build_id + 2);
}

struct binary *debug_file__find(const struct binary *binary, const struct process *process)
{
	/* What comes before and after the file's own directory. */
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	const struct references wanted = references_of(binary);
	struct binary *found = NULL;
	char path[PATH_MAX];

	path_by_build_id(&wanted, path);
	if (wanted.build_id[0])
		found = open_if_matching(process, path, &wanted);
	for (size_t i = 0; !found && wanted.name[0] && i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", places[i][0],
			 (int)(binary->name - binary->path), binary->path, places[i][1],
			 wanted.name);
		found = open_if_matching(process, path, &wanted);
	}
	return found;
}

void debug_file__explain(const struct binary *binary, char *out, size_t size)
{
	const struct references wanted = references_of(binary);
	char path[PATH_MAX];

	out[0] = '\0';
	path_by_build_id(&wanted, path);
	text__append(out, size,
		     "%.100s is stripped, so only the functions that it exports have names; ",
		     binary->name);
	if (wanted.name[0])
		text__append(out, size, "put this build's %.100s beside it, or ", wanted.name);
	else if (wanted.build_id[0])
		text__append(out, size, "install its debug symbols as %s, or ", path);
	text__append(out, size, "run a build that is not stripped");
}
