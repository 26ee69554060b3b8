/* Writing the folders and files of a host's tree, which programs may be reading meanwhile. */
#pragma once

#include "base/util.h"

#include <dirent.h>

/* In the daemon's working folder. No program lists that, so none sees it. */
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
/* An attribute that has no value: it is listed and opens, but reading it fails with EINVAL. */
void sysfs_put_unreadable(struct sysfs_dir dir, const char *name);
/* A binary file, or one that must never change: it is written only if it is absent. */
void sysfs_put_bytes(struct sysfs_dir dir, const char *name, const void *bytes, size_t size);
/* Makes @name a symbolic link. */
void sysfs_link(struct sysfs_dir dir, const char *name, const char *format, ...) __printf(3, 4);
/* Links to all that the machine has in its folder @path, but for names that @dir has already. */
void sysfs_link_machine(struct sysfs_dir dir, const char *path);

/* NULL if there is no such folder. */
DIR *sysfs_list(struct sysfs_dir parent, const char *format, ...) __printf(2, 3);
/* Removes a file, or a folder with all that is in it. */
void sysfs_remove(struct sysfs_dir parent, const char *format, ...) __printf(2, 3);

/* The same, as far as it can. It follows no link, and enters no mount point. */
void remove_tree(int parent, const char *name);
