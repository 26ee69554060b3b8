/* Reading the user's code, and writing results. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define MAX_INPUT_MIB 256

int read_input(const char *path, struct gcnpatch_buffer *contents)
{
	const size_t limit = (size_t)MAX_INPUT_MIB << 20;
	FILE *stream = strcmp(path, "-") ? fopen(path, "re") : stdin;
	int status = STATUS_OK;

	if (!stream)
		return complain("%s: %m", path);
	/* A pipe has no size to ask for. Pages that stay untouched cost nothing. */
	contents->data = malloc(limit + 1);
	contents->size = contents->data ? fread(contents->data, 1, limit + 1, stream) : 0;
	if (!contents->data || ferror(stream))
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

static bool write_and_close(FILE *stream, const void *data, size_t size, bool sync)
{
	bool written;

	if (!stream)
		return false;
	written = fwrite(data, 1, size, stream) == size && !fflush(stream) &&
		  !(sync && fsync(fileno(stream)));
	return !fclose(stream) && written;
}

static int replace_file(const char *path, const void *data, size_t size, mode_t mode)
{
	mode_t mask = umask(0);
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
	if (fd < 0 || fchmod(fd, mode & ~mask) ||
	    !write_and_close(fdopen(fd, "w"), data, size, true) || rename(temporary, path)) {
		status = complain("cannot write %s: %m", path);
		if (fd >= 0)
			unlink(temporary);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	free(temporary);
	return status;
}

int write_output(const struct options *options, const void *data, size_t size, bool executable)
{
	const char *path = options->output;
	struct stat existing;
	char *resolved;
	int status;

	if (!strcmp(path, "-"))
		return fwrite(data, 1, size, stdout) == size ? STATUS_OK : STATUS_FAILED;
	if (!stat(path, &existing)) {
		if (!S_ISREG(existing.st_mode))
			return write_and_close(fopen(path, "we"), data, size, false) ?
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
	status = replace_file(resolved ? resolved : path, data, size, executable ? 0777 : 0666);
	free(resolved);
	return status;
}
