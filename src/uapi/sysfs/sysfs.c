#include "uapi/sysfs/sysfs.h"

#include "base/log.h"
#include "hca/hotplug.h"
#include "net/change.h"
#include "objects/pending_counters.h"

#include <fcntl.h>
#include <string.h>

#define ALL_CHANGES (~0U)

DECLARE_TABLE(sysfs_parts);

static enum tree_state {
	TREE_ABSENT,
	TREE_CURRENT,
	TREE_STALE, /* programs may be reading it, but it is incomplete or out of date */
} trees[FABRIC_MAX_HOSTS];
static unsigned int num_stale;

static struct sysfs_dir open_root(u32 host, int *err)
{
	*err = 0;
	return sysfs_open((struct sysfs_dir){ AT_FDCWD, err }, SYSFS_FOLDER "/%s",
			  host_at(host)->name);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	for_each_registered(struct sysfs_part, part, sysfs_parts)
		if (part->update_port && (part->outlasts_adapter || !port_node(port)->removed))
			part->update_port(root, port, changes);
}

static void update_adapter(struct sysfs_dir root, const struct node *adapter)
{
	for_each_registered(struct sysfs_part, part, sysfs_parts)
		if (part->build_adapter && !adapter->removed)
			part->build_adapter(root, adapter);
	for_each_port(port, adapter)
		update_port(root, port, ALL_CHANGES);
	sysfs_update_classes(root, adapter);
}

static int record_outcome(u32 host, int err)
{
	bool was_stale = trees[host] == TREE_STALE;

	if (err && !was_stale)
		log_error("cannot write the sysfs of %s: %s", host_at(host)->name, strerror(-err));
	num_stale += !!err - was_stale;
	trees[host] = err ? TREE_STALE : TREE_CURRENT;
	return err;
}

int sysfs_build(u32 host)
{
	struct sysfs_dir root;
	int err;

	if (trees[host] == TREE_CURRENT)
		return 0;
	root = open_root(host, &err);
	for_each_registered(struct sysfs_part, part, sysfs_parts)
		if (part->build)
			part->build(root, host);
	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		update_adapter(root, host_adapter(host_at(host), i));
	sysfs_close(root);
	return record_outcome(host, err);
}

bool sysfs_is_stale(void)
{
	return num_stale;
}

void sysfs_catch_up(void)
{
	for (u32 host = 0; host < fabric()->num_hosts; host++)
		if (trees[host] == TREE_STALE && sysfs_build(host))
			return;
}

int sysfs_update_counters(u32 host)
{
	struct sysfs_dir root;
	int err = sysfs_build(host);

	if (err)
		return err;
	pending_counters_fold_all();
	root = open_root(host, &err);
	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		for_each_port(port, host_adapter(host_at(host), i))
			update_port(root, port, SYSFS_COUNTERS);
	sysfs_close(root);
	return err;
}

static void on_port_change(struct port *port, unsigned int changes)
{
	u32 host = port_node(port)->host;
	struct sysfs_dir root;
	int err;

	if (host == NO_HOST || trees[host] != TREE_CURRENT)
		return;
	root = open_root(host, &err);
	update_port(root, port, changes);
	sysfs_close(root);
	record_outcome(host, err);
}
ON_PORT_CHANGE(on_port_change);

static void on_hotplug(const struct node *adapter)
{
	struct sysfs_dir root;
	int err;

	if (trees[adapter->host] != TREE_CURRENT)
		return;
	root = open_root(adapter->host, &err);
	update_adapter(root, adapter);
	sysfs_close(root);
	record_outcome(adapter->host, err);
}
LIST_ON_HOTPLUG(on_hotplug);
