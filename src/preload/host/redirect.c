#include "preload/host/redirect.h"

#include "base/sys.h"
#include "ipc/sim_host.h"
#include "preload/device/link.h"
#include "preload/host/host.h"

#include <string.h>

#define DEVICES "/dev/infiniband"

/*
 * Paths that start with one of these are looked up in the host's tree, which uapi/sysfs makes. If
 * a prefix names a link in the real /sys, the tree must have what that leads to.
 */
static const struct redirect {
	const char *prefix;
	bool listing_only; /* the folder itself, and nothing below it */
} redirects[] = {
	{ .prefix = DEVICES },
	/* rdma-core looks here for a node that is missing, and must not find a real adapter's. */
	{ .prefix = "/dev/char/231:" },
	{ .prefix = "/sys/class/infiniband" },
	{ .prefix = "/sys/class/misc/rdma_cm" },
	{ .prefix = "/sys/devices/pci001b:" },
	{ .prefix = "/sys/bus/pci/devices/001b:" },
	{ .prefix = "/sys/class/pci_bus/001b:" },
	{ .prefix = "/sys/bus/pci/drivers/mlx5_core" },
	/* These tell one host from another. */
	{ .prefix = "/proc/sys/kernel/random/boot_id" },
	{ .prefix = "/proc/sys/kernel/hostname" },
	/* These list the machine's devices beside the host's. */
	{ .prefix = "/sys/class/net", .listing_only = true },
	{ .prefix = "/sys/class/pci_bus", .listing_only = true },
	{ .prefix = "/sys/bus/pci/devices", .listing_only = true },
};

/* Libraries join "/sys/" and "/class", so a run of slashes matches one. Returns the rest. */
static const char *skip_prefix(const char *path, const char *prefix)
{
	for (; *prefix; prefix++, path++) {
		if (*path != *prefix)
			return NULL;
		while (*path == '/' && path[1] == '/')
			path++;
	}
	return path;
}

static bool is_own_interface(const char *path)
{
	const char *name = skip_prefix(path, "/sys/class/net/") ?:
				   skip_prefix(path, "/sys/devices/virtual/net/");

	return name && own_interface_named(name, strcspn(name, "/"));
}

static bool is_redirected(const char *path)
{
	if (!path || *path != '/' || !strchr("sdp/", path[1]))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(redirects); i++) {
		const char *rest = skip_prefix(path, redirects[i].prefix);

		if (rest && !(redirects[i].listing_only && rest[strspn(rest, "/")]))
			return true;
	}
	return is_own_interface(path);
}

const char *redirect_path(const char *path, char buffer[REDIRECTED_BYTES])
{
	static bool tree_exists;
	bool counters;

	if (likely(!is_redirected(path)) || !place() ||
	    strlen(place()->root) + strlen(path) >= REDIRECTED_BYTES)
		return path;

	counters = strstr(path, "counters") || strstr(path, "reg_pages");
	if ((counters || !load_acquire(&tree_exists)) && !link_prepare_sysfs(counters))
		store_release(&tree_exists, true);
	stpcpy(stpcpy(buffer, place()->root), path);
	return buffer;
}

static __cold const char *redirect_from_root(int folder, const char *path,
					     char buffer[REDIRECTED_BYTES])
{
	char absolute[REDIRECTED_BYTES];
	struct stat opened, root;

	if (strlen(path) + sizeof("/") > sizeof(absolute) || sys_fstat(folder, &opened) ||
	    sys_call(newfstatat, AT_FDCWD, "/", &root, 0) || opened.st_dev != root.st_dev ||
	    opened.st_ino != root.st_ino)
		return path;
	stpcpy(stpcpy(absolute, "/"), path);
	return redirect_path(absolute, buffer) == buffer ? buffer : path;
}

/* hwloc 2.0, which Open MPI 4 brings along, opens "/" and names everything from there. */
const char *redirect_at(int folder, const char *path, char buffer[REDIRECTED_BYTES])
{
	if (!path || likely(*path != '/' && *path != 's'))
		return path;
	if (folder >= 0 && skip_prefix(path, "sys/"))
		return redirect_from_root(folder, path, buffer);
	return redirect_path(path, buffer);
}

/* libibumad takes the first adapter that it finds, so under SIM_HOST it must find only one. */
const char *redirect_listing(const char *path, char buffer[REDIRECTED_BYTES])
{
	const char *actual = redirect_path(path, buffer);
	const char *rest = actual == path ? NULL : skip_prefix(path, "/sys/class/infiniband");

	if (rest && !rest[strspn(rest, "/")] && *place()->adapter)
		stpcpy(stpcpy(stpcpy(buffer, place()->root), "/" SIM_HOST_ALONE "/"),
		       place()->adapter);
	return actual;
}

/* realpath() may have resolved links above the tree, so it is known by its last folders. */
char *redirect_undo(char *path)
{
	const char *tail;
	char *found;

	if (!path || !place())
		return path;
	tail = place()->root + strlen(place()->folder) - strlen(place()->fabric);
	found = strstr(path, tail);
	if (found && found[strlen(tail)] == '/')
		memmove(path, found + strlen(tail), strlen(found + strlen(tail)) + 1);
	return path;
}

const char *redirect_device_name(const char *path)
{
	const char *name = path ? skip_prefix(path, DEVICES "/") : NULL;

	return name && *name && *name != '.' && place() ? name : NULL;
}
