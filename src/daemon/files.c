/* A fabric's lock and folder. */
#include "base/sys.h"
#include "daemon/daemon.h"
#include "daemon/failures.h"
#include "ipc/paths.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>

int fabric_lock(const char *name, bool wait)
{
	char path[FABRIC_PATH_BYTES];
	int fd, err;

	fd = fabric_path(path, name, ".lock") ?: sys_open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
	if (fd < 0)
		return fd;
	do
		err = sys_call(flock, fd, LOCK_EX | (wait ? 0 : LOCK_NB));
	while (err == -EINTR);
	if (err)
		close(fd);
	return err ?: fd;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

/* The lock of a shared name stays: someone may be waiting on that very file. */
void fabric_remove_files(const char *name, bool is_private)
{
	char path[FABRIC_PATH_BYTES];

	if (!fabric_path(path, name, ""))
		nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	if (is_private && !fabric_path(path, name, ".lock"))
		unlink(path);
	if (is_private && !fabric_path(path, name, FAILURES_SUFFIX))
		unlink(path);
}
