/*
 * A host's sysfs: real files under the fabric's folder, which the preload library redirects to.
 *
 * A tree is built when a program on the host first looks. From then on the daemon keeps port
 * attributes current, and counters are rendered again whenever a program opens one.
 */
#pragma once

#include "base/registry.h"
#include "net/fabric.h"

/* In the daemon's working folder. No program lists that, so none sees the scratch file. */
#define SYSFS_FOLDER "hosts"
#define SYSFS_SCRATCH_FILE "sysfs.new"

/* A folder being filled. The first error sticks, and makes later calls do nothing. */
struct sysfs_dir {
	int fd;
	int *err;
};

/* Opens a folder below @parent, creating it and its parents as needed. */
struct sysfs_dir sysfs_open(struct sysfs_dir parent, const char *format, ...) __printf(2, 3);
void sysfs_close(struct sysfs_dir dir);
/* Writes a file of one line. A reader sees the old contents or the new, never a mixture. */
void sysfs_put(struct sysfs_dir dir, const char *name, const char *format, ...) __printf(3, 4);
/* The same for a binary file, which never changes. */
void sysfs_put_bytes(struct sysfs_dir dir, const char *name, const void *bytes, size_t size);
/* Makes @name a symbolic link. */
void sysfs_link(struct sysfs_dir dir, const char *name, const char *format, ...) __printf(3, 4);
/* Links to all that the machine has in its folder @path, but for names that @dir has already. */
void sysfs_link_machine(struct sysfs_dir dir, const char *path);

/* An adapter's PCI function, from the root: "sys/devices/pci001b:00/001b:00:01.0/001b:01:00.0". */
struct sysfs_path {
	char text[96];
};

struct sysfs_path sysfs_pci_path(const struct node *adapter);
/* Makes PATH/CLASS/NAME, as the driver core does, with its links in both directions. */
struct sysfs_dir sysfs_open_class_device(struct sysfs_dir root, const char *path, const char *class,
					 const char *name);

/* A part of the tree. @root holds "sys" and "dev". Either function may be NULL. */
struct sysfs_part {
	void (*build)(struct sysfs_dir root, u32 host);
	/* After build(), and after each change of one of the host's ports (enum port_change). */
	void (*update_port)(struct sysfs_dir root, const struct port *port, unsigned int changes);
};

/* Beside enum port_change: someone is about to read the counters. */
#define SYSFS_COUNTERS BIT(31)

#define SYSFS_PART(part) REGISTER(sysfs_parts, part)

/* Builds the host's tree unless it has one, in hosts/NAME under the daemon's working folder. */
int sysfs_build(u32 host);
int sysfs_update_counters(u32 host);

/* Has a tree missed a change, for want of space or descriptors? sysfs_catch_up() tries again. */
bool sysfs_is_stale(void);
void sysfs_catch_up(void);
