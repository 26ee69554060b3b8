/* Reading the user's code, and writing results. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define MAX_INPUT_MIB 256

/* One or the other. */
struct output {
	const void *data;
	size_t size;
	const struct gcnpatch_result *result;
	bool executable;
};

static const char *unfinished; /* the temporary file, while there is one */
static int out_of_memory_status;

static void out_of_memory(void)
{
	if (unfinished)
		unlink(unfinished);
	complain("out of memory");
	_exit(out_of_memory_status);
}

void exit_when_out_of_memory(int status)
{
	out_of_memory_status = status;
	gcnpatch_on_out_of_memory(out_of_memory);
}

bool reader_has_gone(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return poll(&output, 1, 0) == 1 && output.revents & (POLLERR | POLLHUP);
}

int read_input(const char *path, struct gcnpatch_buffer *contents)
{
	const size_t limit = (size_t)MAX_INPUT_MIB << 20;
	FILE *stream = strcmp(path, "-") ? fopen(path, "re") : stdin;
	int status = STATUS_OK;

	if (!stream)
		return complain("%s: %m", path);
	/* A pipe has no size to ask for. */
	for (size_t room = 1 << 16; !feof(stream) && !ferror(stream) && contents->size <= limit;
	     room = MIN(2 * room, limit + 1)) {
		uint8_t *data = realloc(contents->data, room);

		if (!data)
			out_of_memory();
		contents->data = data;
		contents->size += fread(data + contents->size, 1, room - contents->size, stream);
	}
	if (ferror(stream))
		status = complain("%s: %m", path);
	else if (contents->size > limit)
		status = complain("%s: larger than the limit of %d MiB", path, MAX_INPUT_MIB);
	if (stream != stdin)
		fclose(stream);
	return status;
}

static bool is_file(const char *path, const struct stat *file)
{
	struct stat other;

	return path && !stat(path, &other) && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

static bool put(const struct output *output, FILE *stream)
{
	if (!output->result)
		return fwrite(output->data, 1, output->size, stream) == output->size;
	errno = -gcnpatch_write(output->result, stream);
	return !errno;
}

static bool write_and_close(FILE *stream, const struct output *output, bool sync)
{
	bool written;

	if (!stream)
		return false;
	written = put(output, stream) && !fflush(stream) && !(sync && fsync(fileno(stream)));
	return !fclose(stream) && written;
}

static int replace_file(const char *path, const struct output *output)
{
	mode_t mode = output->executable ? 0777 : 0666, mask = umask(0);
	int status = STATUS_OK, fd;
	sigset_t all, before;
	char *temporary;

	umask(mask);
	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		return complain("%m");
	/* A signal waits until the temporary file is gone. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	fd = mkstemp(temporary);
	unfinished = fd < 0 ? NULL : temporary;
	if (fd < 0 || fchmod(fd, mode & ~mask) || !write_and_close(fdopen(fd, "w"), output, true) ||
	    rename(temporary, path)) {
		status = complain("cannot write %s: %m", path);
		if (fd >= 0)
			unlink(temporary);
	}
	unfinished = NULL;
	sigprocmask(SIG_SETMASK, &before, NULL);
	free(temporary);
	return status;
}

static int deliver(const struct options *options, const struct output *output)
{
	const char *path = options->output;
	struct stat existing;
	char *resolved;
	int status;

	if (!strcmp(path, "-"))
		return put(output, stdout) || errno == EPIPE ? STATUS_OK : STATUS_FAILED;
	if (!stat(path, &existing)) {
		if (!S_ISREG(existing.st_mode))
			return write_and_close(fopen(path, "we"), output, false) || errno == EPIPE ?
				       STATUS_OK :
				       complain("cannot write %s: %m", path);
		if (is_file(options->paths[0], &existing) || is_file(options->code, &existing) ||
		    is_file(options->assembly, &existing))
			return complain(
				"%s is an input, and inputs are never changed: choose another name",
				path);
	}
	/* Through a symbolic link, as any other program would write. */
	resolved = realpath(path, NULL);
	status = replace_file(resolved ? resolved : path, output);
	free(resolved);
	return status;
}

int write_output(const struct options *options, const void *data, size_t size)
{
	return deliver(options, &(struct output){ .data = data, .size = size });
}

int write_result(const struct options *options, const struct gcnpatch_result *result)
{
	struct stat input;
	bool executable = !stat(options->paths[0], &input) && input.st_mode & S_IXUSR;

	return deliver(options, &(struct output){ .result = result, .executable = executable });
}
