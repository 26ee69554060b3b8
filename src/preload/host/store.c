#include "preload/host/store.h"

#include "base/sys.h"
#include "preload/device/link.h"
#include "preload/host/redirect.h"
#include "preload/preload.h"

#include <string.h>
#include <sys/socket.h>

/* The one attribute that can be written. Its name alone tells, since a path may be relative. */
#define NODE_DESC "node_desc"

static bool names_node_desc(const char *path)
{
	const char *slash = strrchr(path, '/');

	return !strcmp(slash ? slash + 1 : path, NODE_DESC);
}

static int stat_parent(int folder, const char *path, struct stat *status)
{
	size_t length = strlen(path) - strlen(NODE_DESC);
	char parent[REDIRECTED_BYTES];

	if (length + sizeof(".") > sizeof(parent))
		return -ENAMETOOLONG;
	stpcpy(mempcpy(parent, path, length), ".");
	return sys_call(newfstatat, folder, parent, status, 0);
}

/*
 * A socket to the daemon, since stdio's writes pass us by. As in sysfs, each write() is a whole
 * value. Returns -ENOENT if the file is no adapter's.
 */
static int open_node_desc(int folder, const char *path, int flags)
{
	struct rpc_request request = { .op = OP_SYSFS_STORE };
	struct stat parent;
	int ends[2], err;

	if (stat_parent(folder, path, &parent))
		return -ENOENT;
	request.address = parent.st_dev;
	request.argument = parent.st_ino;
	err = sys_call(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	if (err)
		return err;
	sys_call(shutdown, ends[0], SHUT_RD);
	err = link_hand_over(request, ends[1]);
	sys_close(ends[1]);
	if (err) {
		sys_close(ends[0]);
		return err == -EMFILE || err == -ENFILE ? err : -ENOENT;
	}
	if (!(flags & O_CLOEXEC))
		sys_call(fcntl, ends[0], F_SETFD, 0);
	return ends[0];
}

bool store_open(int folder, const char *path, const char *actual, int flags, int *result)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY && !(flags & O_PATH);

	if (path && unlikely(names_node_desc(path)) && place()) {
		/* The daemon takes what has been written before it answers anything. */
		if (!writes)
			link_prepare_sysfs(false);
		*result = writes ? open_node_desc(folder, actual, flags) : -ENOENT;
		if (*result != -ENOENT)
			return true;
	}
	/* The files' modes do not stop root. */
	if (likely(actual == path || !writes) || redirect_device_name(path))
		return false;
	*result = flags & O_CREAT			      ? -EACCES :
		  sys_call(faccessat, AT_FDCWD, actual, F_OK) ?:
								-EACCES;
	return true;
}
