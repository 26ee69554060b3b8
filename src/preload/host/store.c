#include "preload/host/store.h"

#include "base/sys.h"
#include "preload/device/link.h"
#include "preload/host/redirect.h"
#include "preload/preload.h"

#include <string.h>
#include <sys/socket.h>

/* The one attribute that can be written. */
#define NODE_DESC "node_desc"
#define OWN_FDS "/proc/thread-self/fd/"

static const char *last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool parent_of(const char *path, char parent[REDIRECTED_BYTES])
{
	size_t length = last_name(path) - path;

	if (length + sizeof(".") > REDIRECTED_BYTES)
		return false;
	stpcpy(mempcpy(parent, path, length), ".");
	return true;
}

static int stat_parent(int folder, const char *path, struct stat *status)
{
	char parent[REDIRECTED_BYTES];

	return parent_of(path, parent) ? sys_call(newfstatat, folder, parent, status, 0) :
					 -ENAMETOOLONG;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Climbs from a file's folder to the host's root or the machine's. It needs no descriptor. */
static __noinline bool lies_in_tree(int folder, const char *path)
{
	struct stat root, at, below = {};
	char up[REDIRECTED_BYTES];

	if (!parent_of(path, up) || sys_call(newfstatat, AT_FDCWD, place()->root, &root, 0))
		return false;
	for (char *end = up + strlen(up); end + sizeof("/..") <= up + sizeof(up);
	     end = stpcpy(end, "/..")) {
		if (sys_call(newfstatat, folder, up, &at, 0) || is_same_file(&at, &below))
			return false;
		if (is_same_file(&at, &root))
			return true;
		below = at;
	}
	return false;
}

/* One system call, which spares nearly all relative paths the climb. */
static __noinline bool may_be_in_tree(int folder)
{
	char name[REDIRECTED_BYTES], link[40];
	long length;

	if (folder == AT_FDCWD) {
		length = sys_call(getcwd, name, sizeof(name));
	} else {
		char *digits = link + sizeof(link) - 1;

		/* open() may be called from a signal handler, and snprintf() may not. */
		*digits = '\0';
		for (unsigned int left = folder; left || !*digits; left /= 10)
			*--digits = '0' + left % 10;
		digits = memcpy(digits - strlen(OWN_FDS), OWN_FDS, strlen(OWN_FDS));
		length = sys_call(readlinkat, AT_FDCWD, digits, name, sizeof(name));
	}
	return length > 0 && memmem(name, length, "/hosts/", strlen("/hosts/"));
}

/*
 * A socket to the daemon, since stdio's writes pass us by. As in sysfs, each write() is a whole
 * value.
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
		return err == -EMFILE || err == -ENFILE ? err : -EACCES;
	}
	if (!(flags & O_CLOEXEC))
		sys_call(fcntl, ends[0], F_SETFD, 0);
	return ends[0];
}

bool store_open(int folder, const char *path, const char *actual, int flags, int *result)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY && !(flags & O_PATH);
	bool is_node_desc = path && !strcmp(last_name(path), NODE_DESC);
	int missing;

	if (likely(!writes && !is_node_desc) || !path || !place() || redirect_device_name(path))
		return false;
	if (actual == path && !((is_node_desc || (*path != '/' && may_be_in_tree(folder))) &&
				lies_in_tree(folder, path)))
		return false;
	if (!writes) {
		/* The daemon takes what has been written before it answers anything. */
		link_prepare_sysfs(false);
		return false;
	}

	/* The files' modes do not stop root. */
	missing = sys_call(faccessat, folder, actual, F_OK);
	if (missing)
		*result = flags & O_CREAT ? -EACCES : missing;
	else if (flags & O_CREAT && flags & O_EXCL)
		*result = -EEXIST;
	else
		*result = is_node_desc ? open_node_desc(folder, actual, flags) : -EACCES;
	return true;
}
