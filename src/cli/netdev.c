#include "cli/netdev.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "daemon/failures.h"
#include "ipc/paths.h"
#include "netdev/interfaces.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define PREFIX "netdev-"
#define STEM_BYTES 30

static int add_interface(const char *name)
{
	struct interface interface;
	int err = *name && strlen(name) < NETDEV_NAME_BYTES && !strchr(name, ':') ?
			  interface_read(name, &interface) :
			  -ENODEV;

	if (err == -ENODEV) {
		log_error("--netdev: this machine has no interface '%s'; `ip link` lists them",
			  name);
		return err;
	}
	if (err) {
		log_error("--netdev: cannot read %s: %s", name, strerror(-err));
		return err;
	}
	if (interface.type != ARPHRD_ETHER) {
		log_error("--netdev: %s is not an Ethernet interface", name);
		return -EINVAL;
	}
	for (u32 i = 0; i < netdev_names.count; i++)
		if (!strcmp(netdev_names.name[i], name))
			return 0;
	if (netdev_names.count == FABRIC_MAX_NETDEVS) {
		log_error("--netdev takes at most %u interfaces", FABRIC_MAX_NETDEVS);
		return -EINVAL;
	}
	stpcpy(netdev_names.name[netdev_names.count++], name);
	return 0;
}

int netdev_parse(const char *list)
{
	char *rest = strdupa(list), *name;
	int err = 0;

	while (!err && (name = strsep(&rest, ",")))
		err = add_interface(name);
	return err;
}

/* Namespaces that share a runtime folder may each have an eth0. */
static unsigned int network_namespace(void)
{
	struct stat status = {};

	stat("/proc/self/ns/net", &status);
	return status.st_ino;
}

const char *netdev_fabric_name(void)
{
	static char name[FABRIC_NAME_MAX + 1];
	char stem[STEM_BYTES];
	size_t used = 0;

	for (u32 i = 0; i < netdev_names.count; i++) {
		for (const char *at = netdev_names.name[i]; *at && used + 2 < sizeof(stem); at++)
			stem[used++] = isalnum((u8)*at) ? *at : '_';
		if (used + 1 < sizeof(stem))
			stem[used++] = '-';
	}
	stem[used] = '\0';
	snprintf(name, sizeof(name), PREFIX "%s%u", stem, network_namespace());
	return name;
}

static const char *find_with_suffix(const char *suffix)
{
	static char name[FABRIC_NAME_MAX + 1];
	char runtime[FABRIC_PATH_BYTES], pattern[64];
	DIR *folder = runtime_path(runtime) ? NULL : opendir(runtime);
	const struct dirent *entry = NULL;

	snprintf(pattern, sizeof(pattern), PREFIX "*-%u%s", network_namespace(), suffix);
	while (folder && (entry = readdir(folder)) && fnmatch(pattern, entry->d_name, 0))
		;
	if (entry)
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(entry->d_name, "."),
			 entry->d_name);
	if (folder)
		closedir(folder);
	return entry ? name : NULL;
}

static time_t last_used(const char *fabric)
{
	char path[FABRIC_PATH_BYTES];
	struct stat status = {};

	if (!fabric_path(path, fabric, FAILURES_SUFFIX))
		stat(path, &status);
	return status.st_mtime;
}

const char *netdev_find_fabric(void)
{
	const char *name = find_with_suffix("");

	if (name)
		return name;
	name = find_with_suffix(FAILURES_SUFFIX);
	return name && last_used(name) >= last_used(DEFAULT_FABRIC) ? name : NULL;
}

static bool has_the_interfaces(void)
{
	if (!fabric()->options.netdev || host_at(0)->num_adapters != netdev_names.count)
		return false;
	for_each_netdev(netdev, 0)
		if (strcmp(netdev->name, netdev_names.name[netdev->rail]) != 0)
			return false;
	return true;
}

int netdev_check_fabric(const char *name, const struct shape *shape)
{
	const struct fabric_options *wanted = &shape->options, *has;
	int err = cli_view(name);

	if (err)
		return err;
	has = &fabric()->options;
	if (!has_the_interfaces())
		log_error("fabric '%s' is up on other interfaces; choose another --fabric", name);
	else if ((wanted->strict && !has->strict) || (wanted->seed && wanted->seed != has->seed) ||
		 (wanted->memlock != UINT64_MAX && wanted->memlock != has->memlock))
		log_error(
			"fabric '%s' is already up without that --strict, --seed or --memlock, and only one can have the interface",
			name);
	else
		return 0;
	return -EINVAL;
}
