#include "uapi/sysfs/folder.h"

#include "base/sys.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Loopback has no speed, so reading this fails with EINVAL, as no plain file can. */
#define UNREADABLE_FILE "/sys/class/net/lo/speed"

/*
 * The file that was made last, while its folder is open. Most of a tree is tables of equal entries,
 * and a hard link costs far less time and space than a file. No file is changed in place.
 */
static struct twin {
	int folder;
	char name[48];
	char text[48]; /* empty for an unreadable one */
} twin = { .folder = -1 };

static bool link_to_twin(struct sysfs_dir dir, const char *name, const char *text)
{
	return twin.folder >= 0 && !strcmp(twin.text, text) &&
	       !linkat(twin.folder, twin.name, dir.fd, name, 0);
}

static void remember_twin(struct sysfs_dir dir, const char *name, const char *text)
{
	if (strlen(name) >= sizeof(twin.name) || strlen(text) >= sizeof(twin.text))
		return;
	twin.folder = dir.fd;
	stpcpy(twin.name, name);
	stpcpy(twin.text, text);
}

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
	twin.folder = -1;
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

/* Nobody looks at a folder until it is built, so a new file needs no rename. */
void sysfs_put(struct sysfs_dir dir, const char *name, const char *format, ...)
{
	char text[1024], old[sizeof(text)] = "";
	int fd;

	if (*dir.err)
		return;
	FORMAT(text, format);
	memcpy(text + strlen(text), "\n", 2);

	if (link_to_twin(dir, name, text))
		return;
	twin.folder = -1;
	fd = openat(dir.fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && errno != ELOOP) {
		note_error(dir, errno != ENOENT);
		if (!*dir.err)
			write_new(dir, dir.fd, name, text, strlen(text));
		remember_twin(dir, name, text);
		return;
	}
	if (fd >= 0) {
		sys_read(fd, old, sizeof(old) - 1);
		close(fd);
	}
	if (!strcmp(old, text))
		return;
	unlink(SYSFS_SCRATCH_FILE);
	write_new(dir, AT_FDCWD, SYSFS_SCRATCH_FILE, text, strlen(text));
	note_error(dir, !*dir.err && renameat(AT_FDCWD, SYSFS_SCRATCH_FILE, dir.fd, name));
}

void sysfs_put_unreadable(struct sysfs_dir dir, const char *name)
{
	char target;

	if (*dir.err || link_to_twin(dir, name, ""))
		return;
	twin.folder = -1;
	if (!symlinkat(UNREADABLE_FILE, dir.fd, name)) {
		remember_twin(dir, name, "");
		return;
	}
	note_error(dir, errno != EEXIST);
	if (*dir.err || readlinkat(dir.fd, name, &target, 1) > 0)
		return;
	unlink(SYSFS_SCRATCH_FILE);
	note_error(dir, symlink(UNREADABLE_FILE, SYSFS_SCRATCH_FILE) ||
				renameat(AT_FDCWD, SYSFS_SCRATCH_FILE, dir.fd, name));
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

DIR *sysfs_list(struct sysfs_dir parent, const char *format, ...)
{
	char path[PATH_MAX];
	DIR *listing;
	int fd;

	if (*parent.err)
		return NULL;
	FORMAT(path, format);
	fd = openat(parent.fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	listing = fd < 0 ? NULL : fdopendir(fd);
	note_error(parent, !listing && errno != ENOENT);
	if (!listing && fd >= 0)
		close(fd);
	return listing;
}

void remove_tree(int parent, const char *name)
{
	const struct dirent *entry;
	DIR *listing;
	int fd;

	if (sys_call(unlinkat, parent, name, 0) != -EISDIR ||
	    sys_call(unlinkat, parent, name, AT_REMOVEDIR) != -ENOTEMPTY)
		return;
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	listing = fd < 0 ? NULL : fdopendir(fd);
	if (!listing) {
		close(fd);
		return;
	}
	while ((entry = readdir(listing)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name);
	closedir(listing);
	unlinkat(parent, name, AT_REMOVEDIR);
}

void sysfs_remove(struct sysfs_dir parent, const char *format, ...)
{
	char path[PATH_MAX];

	if (*parent.err)
		return;
	FORMAT(path, format);
	remove_tree(parent.fd, path);
	/* Only a lack of descriptors leaves something. */
	if (!faccessat(parent.fd, path, F_OK, AT_SYMLINK_NOFOLLOW))
		*parent.err = -EMFILE;
}
