#include "preload/redirect.h"

#include "base/registry.h"
#include "preload/link.h"
#include "preload/preload.h"
#include "proto/sim_host.h"

#include <string.h>

#define DEVICES "/dev/infiniband"

DECLARE_TABLE(redirects);

REDIRECT(devices, DEVICES);
REDIRECT(classes, "/sys/class/infiniband");
REDIRECT(pci_tree, "/sys/devices/pci001b:");
REDIRECT(pci_devices, "/sys/bus/pci/devices/001b:");
REDIRECT(pci_buses, "/sys/class/pci_bus/001b:");
REDIRECT(pci_driver, "/sys/bus/pci/drivers/mlx5_core");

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

static bool is_redirected(const char *path)
{
	if (!path || *path != '/' || !strchr("sdp/", path[1]))
		return false;
	for_each_registered(struct redirect, redirect, redirects) {
		const char *rest = skip_prefix(path, redirect->prefix);

		if (rest && !(redirect->listing_only && rest[strspn(rest, "/")]))
			return true;
	}
	return false;
}

const char *redirect_path(const char *path, char buffer[REDIRECTED_BYTES])
{
	static bool tree_exists;
	bool counters;

	if (likely(!is_redirected(path)) || !place() ||
	    strlen(place()->root) + strlen(path) >= REDIRECTED_BYTES)
		return path;

	counters = strstr(path, "counters");
	if (counters || !load_acquire(&tree_exists)) {
		link_prepare_sysfs(counters);
		store_release(&tree_exists, true);
	}
	stpcpy(stpcpy(buffer, place()->root), path);
	return buffer;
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
