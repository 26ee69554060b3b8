/*
 * An adapter's class devices: folders below its PCI function. Once they are complete they are
 * linked into /sys/class and /dev, so a program that waits for one never finds it half made.
 */
#include "ipc/message.h"
#include "uapi/sysfs/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

static const struct class
{
	const char *name;
	bool has_nodes;
} classes[] = {
	{ "infiniband", false },
	{ "infiniband_verbs", true },
	{ "infiniband_mad", true },
};

struct sysfs_dir sysfs_open_class_device(struct sysfs_dir root, const struct node *adapter,
					 const char *class, const char *name)
{
	struct sysfs_path path = sysfs_pci_path(adapter);
	struct sysfs_dir dir = sysfs_open(root, "%s/%s/%s", path.text, class, name);

	sysfs_link(dir, "device", "../../../%s", strrchr(path.text, '/') + 1);
	sysfs_link(dir, "subsystem", "../../../../../../class/%s", class);
	return dir;
}

void sysfs_put_char_device(struct sysfs_dir dir, const char *name, unsigned int minor)
{
	sysfs_put(dir, "dev", "%u:%u", INFINIBAND_MAJOR, minor);
	sysfs_put(dir, "uevent", "MAJOR=%u\nMINOR=%u\nDEVNAME=infiniband/%s", INFINIBAND_MAJOR,
		  minor, name);
}

/* open() of a node never gets here. stat() does, and must find a character device. */
void sysfs_put_node(struct sysfs_dir root, const char *name)
{
	struct sysfs_dir nodes = sysfs_open(root, "dev/infiniband");

	sysfs_link(nodes, name, "/dev/null");
	sysfs_close(nodes);
}

static void list_device(struct sysfs_dir root, const struct node *adapter,
			const struct class *class, const char *name)
{
	struct sysfs_dir listing = sysfs_open(root, "sys/class/%s", class->name);

	if (class->has_nodes)
		sysfs_put_node(root, name);
	sysfs_link(listing, name, "../../%s/%s/%s", sysfs_pci_path(adapter).text + strlen("sys/"),
		   class->name, name);
	sysfs_close(listing);
}

static void unlist_device(struct sysfs_dir root, const struct node *adapter,
			  const struct class *class, const char *name)
{
	sysfs_remove(root, "sys/class/%s/%s", class->name, name);
	if (class->has_nodes)
		sysfs_remove(root, "dev/infiniband/%s", name);
}

static void update_class(struct sysfs_dir root, const struct node *adapter,
			 const struct class *class)
{
	struct sysfs_path path = sysfs_pci_path(adapter);
	DIR *devices = sysfs_list(root, "%s/%s", path.text, class->name);
	const struct dirent *entry;

	/* The class outlasts its last device. */
	sysfs_close(sysfs_open(root, "sys/class/%s", class->name));
	if (!devices)
		return;
	while ((entry = readdir(devices)))
		if (entry->d_name[0] != '.')
			(adapter->removed ? unlist_device : list_device)(root, adapter, class,
									 entry->d_name);
	closedir(devices);
	if (adapter->removed)
		sysfs_remove(root, "%s/%s", path.text, class->name);
}

void sysfs_update_classes(struct sysfs_dir root, const struct node *adapter)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		update_class(root, adapter, &classes[i]);
}
