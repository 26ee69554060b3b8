#include "replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes the result of opening a file, and closes it. */
static int write_to(int fd, bool sync, produce_fn *produce, const void *context)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int err = out ? 0 : -errno;

	if (!out) {
		if (fd >= 0)
			close(fd);
		return err;
	}
	err = produce(out, context);
	if (!err && (fflush(out) || ferror(out) || (sync && fsync(fd))))
		err = -errno;
	if (fclose(out) && !err)
		err = -errno;
	return err;
}

int bl_replace_file(const char *path, mode_t mode, produce_fn *produce, const void *context)
{
	char target[PATH_MAX], temporary[PATH_MAX + sizeof(".XXXXXX")];
	struct stat status;
	int fd, err;

	if (!strcmp(path, "-"))
		return write_to(dup(STDOUT_FILENO), false, produce, context);
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return write_to(open(path, O_WRONLY | O_CLOEXEC), false, produce, context);

	/* Replace what a symbolic link leads to, not the link. */
	if (realpath(path, target))
		path = target;
	snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path);
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	fchmod(fd, mode); /* where that fails, the file stays private */
	err = write_to(fd, true, produce, context);
	if (!err && rename(temporary, path))
		err = -errno;
	if (err)
		unlink(temporary);
	return err;
}
