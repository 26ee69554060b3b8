#include "uapi/sysfs/sysfs.h"

#include "base/log.h"
#include "base/sys.h"
#include "net/change.h"
#include "objects/pending_counters.h"
#include "uapi/file.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ALL_CHANGES (~0U)

DECLARE_TABLE(sysfs_parts);
DECLARE_TABLE(device_types);

static enum tree_state {
	TREE_ABSENT,
	TREE_CURRENT,
	TREE_STALE, /* programs may be reading it, but it is incomplete or out of date */
} trees[FABRIC_MAX_HOSTS];
static unsigned int num_stale;

static void note_error(struct sysfs_dir dir, bool failed)
{
	if (failed && !*dir.err)
		*dir.err = -errno;
}

#define FORMAT(buffer, format)                                       \
	do {                                                         \
		va_list args;                                        \
                                                                     \
		va_start(args, format);                              \
		vsnprintf(buffer, sizeof(buffer) - 1, format, args); \
		va_end(args);                                        \
	} while (0)

static void make_folder(struct sysfs_dir parent, const char *path)
{
	note_error(parent, mkdirat(parent.fd, path, 0755) && errno != EEXIST);
}

static void make_folders(struct sysfs_dir parent, char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		make_folder(parent, path);
		*slash = '/';
	}
	make_folder(parent, path);
}

struct sysfs_dir sysfs_open(struct sysfs_dir parent, const char *format, ...)
{
	struct sysfs_dir dir = { -1, parent.err };
	char path[PATH_MAX];

	if (*parent.err)
		return dir;
	FORMAT(path, format);
	dir.fd = openat(parent.fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir.fd < 0) {
		make_folders(parent, path);
		dir.fd = openat(parent.fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	note_error(dir, dir.fd < 0);
	return dir;
}

void sysfs_close(struct sysfs_dir dir)
{
	if (dir.fd >= 0)
		close(dir.fd);
}

static void write_new(struct sysfs_dir dir, int at, const char *name, const void *bytes,
		      size_t size)
{
	int fd = openat(at, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	note_error(dir, fd < 0 || write(fd, bytes, size) < 0);
	close(fd);
	/* An empty attribute would be read as a value. */
	if (fd >= 0 && *dir.err)
		unlinkat(at, name, 0);
}

/* Nobody looks at a tree until it is built, so a new file needs no rename. */
void sysfs_put(struct sysfs_dir dir, const char *name, const char *format, ...)
{
	char text[1024], old[sizeof(text)] = "";
	int fd;

	if (*dir.err)
		return;
	FORMAT(text, format);
	memcpy(text + strlen(text), "\n", 2);

	fd = openat(dir.fd, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		note_error(dir, errno != ENOENT);
		if (!*dir.err)
			write_new(dir, dir.fd, name, text, strlen(text));
		return;
	}
	sys_read(fd, old, sizeof(old) - 1);
	close(fd);
	if (!strcmp(old, text))
		return;
	unlink(SYSFS_SCRATCH_FILE);
	write_new(dir, AT_FDCWD, SYSFS_SCRATCH_FILE, text, strlen(text));
	note_error(dir, !*dir.err && renameat(AT_FDCWD, SYSFS_SCRATCH_FILE, dir.fd, name));
}

void sysfs_put_bytes(struct sysfs_dir dir, const char *name, const void *bytes, size_t size)
{
	if (!*dir.err && faccessat(dir.fd, name, F_OK, 0))
		write_new(dir, dir.fd, name, bytes, size);
}

void sysfs_link(struct sysfs_dir dir, const char *name, const char *format, ...)
{
	char target[PATH_MAX];

	if (*dir.err)
		return;
	FORMAT(target, format);
	note_error(dir, symlinkat(target, dir.fd, name) && errno != EEXIST);
}

void sysfs_link_machine(struct sysfs_dir dir, const char *path)
{
	DIR *machine = opendir(path);
	const struct dirent *entry;

	if (!machine) {
		note_error(dir, errno == EMFILE || errno == ENFILE);
		return;
	}
	while ((entry = readdir(machine)))
		if (entry->d_name[0] != '.')
			sysfs_link(dir, entry->d_name, "%s/%s", path, entry->d_name);
	closedir(machine);
}

static struct sysfs_dir open_root(u32 host, int *err)
{
	*err = 0;
	return sysfs_open((struct sysfs_dir){ AT_FDCWD, err }, SYSFS_FOLDER "/%s",
			  host_at(host)->name);
}

/* open() of a node never gets here. stat() does, and must find a character device. */
static void build_device_nodes(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir dev = sysfs_open(root, "dev/infiniband");
	char name[32];

	for_each_registered(struct device_type, type, device_types) {
		if (!type->count)
			sysfs_link(dev, type->name, "/dev/null");
		for (unsigned int i = 0; type->count && i < type->count(host); i++) {
			snprintf(name, sizeof(name), "%s%u", type->name, i);
			sysfs_link(dev, name, "/dev/null");
		}
	}
	sysfs_close(dev);
}

static void update_port(struct sysfs_dir root, const struct port *port, unsigned int changes)
{
	for_each_registered(struct sysfs_part, part, sysfs_parts)
		if (part->update_port)
			part->update_port(root, port, changes);
}

static void update_all_ports(struct sysfs_dir root, u32 host, unsigned int changes)
{
	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		for_each_port(port, host_adapter(host_at(host), i))
			update_port(root, port, changes);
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
	build_device_nodes(root, host);
	for_each_registered(struct sysfs_part, part, sysfs_parts)
		if (part->build)
			part->build(root, host);
	update_all_ports(root, host, ALL_CHANGES);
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
	update_all_ports(root, host, SYSFS_COUNTERS);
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
