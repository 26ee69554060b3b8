#include "source.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SECTION_SIZE (1u << 30)
#define SPOOL_CHUNK (1u << 16)

static int system_error(const struct source *source)
{
	return log_error(source->log, -errno, "%s: %m", source->name);
}

static void identify(struct source *source, const void *start, size_t size)
{
	struct cursor in = cursor_over(start, size, false);
	uint64_t magic = cursor_u64(&in);

	source->swapped = magic == bswap_64(PERF_MAGIC);
	if (magic == PERF_MAGIC || source->swapped)
		source->kind = SOURCE_PERF;
	else if (!memcmp(&magic, SNAPSHOT_MAGIC, MAGIC_SIZE))
		source->kind = SOURCE_SNAPSHOT;
}

static int open_scratch_file(void)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/bpflines-XXXXXX", secure_getenv("TMPDIR") ?: P_tmpdir);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

/* Stops early on what is plainly not ours, since that may never end. */
static int copy_stream(struct source *source, int copy)
{
	char chunk[SPOOL_CHUNK];
	ssize_t size;

	source->size = 0;
	while ((size = TEMP_FAILURE_RETRY(read(source->fd, chunk, sizeof(chunk)))) > 0) {
		for (ssize_t done = 0, written; done < size; done += written) {
			written = write(copy, chunk + done, size - done);
			if (written < 0)
				return -errno;
		}
		source->size += size;
		if (source->kind != SOURCE_UNKNOWN || source->size < MAGIC_SIZE)
			continue;
		if (pread(copy, chunk, MAGIC_SIZE, 0) == MAGIC_SIZE)
			identify(source, chunk, MAGIC_SIZE);
		if (source->kind == SOURCE_UNKNOWN)
			break;
	}
	return size < 0 ? -errno : 0;
}

/* A recording keeps its programs behind its samples, so a pipe is put on disk, not in memory. */
static int spool(struct source *source)
{
	int copy = open_scratch_file();
	int err = copy < 0 ? -errno : copy_stream(source, copy);

	close(source->fd);
	source->fd = copy;
	if (err)
		return log_error(source->log, err, "%s: cannot copy it to a file in $TMPDIR: %s",
				 source->name, strerror(-err));
	return 0;
}

static char *name_of(const char *path)
{
	struct stat status;
	char *name;

	if (!strcmp(path, "-"))
		return strdup("standard input");
	if (stat(path, &status) || !S_ISDIR(status.st_mode))
		return strdup(path);
	return asprintf(&name, "%s/data", path) < 0 ? NULL : name;
}

int bl_source_open(struct source *source, const char *path, const struct bpflines_log *log)
{
	char magic[MAGIC_SIZE];
	struct stat status;

	*source = (struct source){ .name = name_of(path), .fd = -1, .log = log };
	if (!source->name)
		return -ENOMEM;
	if (strcmp(path, "-") == 0)
		source->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		source->fd = open(source->name, O_RDONLY | O_CLOEXEC);
	if (source->fd < 0 || fstat(source->fd, &status))
		return system_error(source);
	if (!S_ISREG(status.st_mode) || lseek(source->fd, 0, SEEK_CUR) != 0)
		return spool(source);

	source->size = status.st_size;
	if (pread(source->fd, magic, sizeof(magic), 0) == sizeof(magic))
		identify(source, magic, sizeof(magic));
	return 0;
}

void bl_source_close(struct source *source)
{
	if (source->fd >= 0)
		close(source->fd);
	free(source->name);
}

uint64_t bl_source_holds(const struct source *source, struct extent extent)
{
	return extent.offset < source->size ? MIN(extent.size, source->size - extent.offset) : 0;
}

int bl_source_read(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(source->fd, (char *)buffer + done, size - done, offset + done);

		if (got < 0)
			return system_error(source);
		if (got == 0)
			return source_error(source, offset + done, "the file shrank while in use");
		done += got;
	}
	return 0;
}

int bl_source_load(const struct source *source, struct extent extent, struct cursor *bytes)
{
	uint64_t size = bl_source_holds(source, extent);
	void *data;

	*bytes = cursor_over(NULL, 0, source->swapped);
	if (size > MAX_SECTION_SIZE)
		return source_error(source, extent.offset, "a section is over the limit of 1 GiB");
	data = malloc(size ?: 1);
	if (!data)
		return -ENOMEM;
	*bytes = cursor_over(data, size, source->swapped);
	return bl_source_read(source, extent.offset, data, size);
}

void bl_source_truncated(struct source *source, uint64_t offset, const char *what)
{
	if (!source->truncated)
		source_warning(source, offset,
			       "truncated or damaged: the file's %" PRIu64
			       " bytes do not hold all of %s; using what is there",
			       source->size, what);
	source->truncated = true;
}
