/*
 * A host's sysfs: real files under the fabric's folder, which the preload library redirects to.
 *
 * A tree is built when a program on the host first looks. From then on the daemon keeps port
 * attributes current, and counters are rendered again whenever a program opens one.
 */
#pragma once

#include "base/registry.h"
#include "net/fabric.h"
#include "uapi/sysfs/folder.h"

/* In the daemon's working folder. */
#define SYSFS_FOLDER "hosts"

/* An adapter's PCI function, from the root: "sys/devices/pci001b:00/001b:00:01.0/001b:01:00.0". */
struct sysfs_path {
	char text[96];
};

struct sysfs_path sysfs_pci_path(const struct node *adapter);
/* Makes CLASS/NAME below that. sysfs_update_classes() then lists it, and makes its node. */
struct sysfs_dir sysfs_open_class_device(struct sysfs_dir root, const struct node *adapter,
					 const char *class, const char *name);
/* Or, if the adapter has been removed, it takes all that away. */
void sysfs_update_classes(struct sysfs_dir root, const struct node *adapter);
/* The attributes of a class device that has the node /dev/infiniband/@name; and that node. */
void sysfs_put_char_device(struct sysfs_dir dir, const char *name, unsigned int minor);
void sysfs_put_node(struct sysfs_dir root, const char *name);

/* A part of the tree. @root holds "sys" and "dev". Any function may be NULL, or be called again. */
struct sysfs_part {
	void (*build)(struct sysfs_dir root, u32 host);
	/* After build(), and whenever the adapter comes back. */
	void (*build_adapter)(struct sysfs_dir root, const struct node *adapter);
	/* After those, and after each change of one of the host's ports (enum port_change). */
	void (*update_port)(struct sysfs_dir root, const struct port *port, unsigned int changes);
	bool outlasts_adapter; /* update_port() is called for a removed adapter too */
};

/* Beside enum port_change: someone is about to read the counters. */
#define SYSFS_COUNTERS BIT(31)

#define SYSFS_PART(part) REGISTER(sysfs_parts, part)

/* Builds the host's tree unless it has one, in hosts/NAME under the daemon's working folder. */
int sysfs_build(u32 host);
int sysfs_update_counters(u32 host);

/*
 * Takes what comes on @fd for the node_desc that is in the folder with these numbers, and owns @fd
 * if it returns 0. -ENOENT: that is no adapter's folder.
 */
int sysfs_accept_writer(u32 host, u64 device, u64 inode, int fd);
/* Carries out now what has been written, so that whoever asks next finds it done. */
void sysfs_take_stores(void);

/* Has a tree missed a change, for want of space or descriptors? sysfs_catch_up() tries again. */
bool sysfs_is_stale(void);
void sysfs_catch_up(void);
