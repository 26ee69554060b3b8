/*
 * A fabric's lock, folder and journal. The runtime folder may hold other things of the user's, so
 * nothing is removed or replaced for its name alone.
 */
#include "daemon/files.h"

#include "base/log.h"
#include "base/sys.h"
#include "daemon/failures.h"
#include "ipc/paths.h"
#include "ipc/sim_host.h"
#include "net/directory.h"
#include "uapi/sysfs/sysfs.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>

/* The first file in a fabric's folder, and the last to go. */
#define MARKER_FILE ".ibweave-fabric"

/* Everything else that a fabric puts there. */
static const char *const fabric_files[] = {
	SOCKET_FILE,  LOG_FILE,	    ADDRESSES_FILE,	   DIRECTORY_FILE,     SIM_HOSTS_FILE,
	LIBRARY_LINK, SYSFS_FOLDER, FAILURES_SCRATCH_FILE, SYSFS_SCRATCH_FILE,
};

static bool has_file(int folder, const char *name)
{
	struct stat status;

	return !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
}

static bool is_ours(const struct stat *status, mode_t type)
{
	return (status->st_mode & S_IFMT) == type && status->st_uid == geteuid();
}

static int lock_file(int fd, int operation)
{
	int err;

	do
		err = sys_call(flock, fd, operation);
	while (err == -EINTR);
	if (err)
		close(fd);
	return err ?: fd;
}

/* The files of a running fabric identify the folder too: `down` stops a daemon of any version. */
static bool is_fabric_folder(int folder)
{
	struct stat status;

	if (fstat(folder, &status) || !is_ours(&status, S_IFDIR))
		return false;
	return has_file(folder, MARKER_FILE) ||
	       (has_file(folder, SIM_HOSTS_FILE) && has_file(folder, DIRECTORY_FILE) &&
		has_file(folder, ADDRESSES_FILE));
}

/* Returns a descriptor, or -EEXIST if @path is anything but a fabric's folder. */
static int open_folder(const char *path)
{
	int folder = sys_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (folder == -ENOTDIR || folder == -ELOOP || folder == -EACCES)
		return -EEXIST;
	if (folder < 0 || is_fabric_folder(folder))
		return folder;
	close(folder);
	return -EEXIST;
}

static bool folder_is_foreign(const char *path)
{
	int folder = open_folder(path);

	if (folder >= 0)
		close(folder);
	return folder == -EEXIST;
}

static bool lock_is_foreign(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && (!is_ours(&status, S_IFREG) || status.st_size);
}

/* Only the start is read, so that a damaged or newer journal counts as one. */
bool journal_is_foreign(const char *path)
{
	struct stat status;
	int matched = 0;
	FILE *file;

	if (lstat(path, &status))
		return false;
	if (!is_ours(&status, S_IFREG))
		return true;
	file = fopen(path, "re");
	if (file) {
		(void)!fscanf(file, "{\"version\":%*[0-9],\"omitted\":%n", &matched);
		fclose(file);
	}
	return status.st_size && !matched;
}

static int check_path(const char *name, const char *suffix, bool (*is_foreign)(const char *path))
{
	char path[FABRIC_PATH_BYTES];

	if (fabric_path(path, name, suffix) || !is_foreign(path))
		return 0;
	log_error("the name '%s' is taken: no fabric of yours made %s; move it away, or choose "
		  "another --fabric or " ENV_RUNTIME_DIR,
		  name, path);
	return -EEXIST;
}

int fabric_lock(const char *name, bool wait)
{
	char path[FABRIC_PATH_BYTES];
	int fd = fabric_path(path, name, LOCK_SUFFIX);

	if (!fd)
		fd = lock_is_foreign(path) ? -EEXIST :
					     sys_open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
	return fd < 0 ? fd : lock_file(fd, LOCK_EX | (wait ? 0 : LOCK_NB));
}

/*
 * A name that is refused should gain no lock file. But where there is one already, its holder may
 * have made the folder and not yet marked it, so the folder can be judged only under the lock.
 */
static bool is_plainly_taken(const char *name, const char *folder, const char *lock)
{
	bool suspect = folder_is_foreign(folder);

	if (has_file(AT_FDCWD, lock))
		return check_path(name, LOCK_SUFFIX, lock_is_foreign);
	return (suspect && check_path(name, "", folder_is_foreign)) || fabric_check_journal(name);
}

int fabric_claim(const char *name)
{
	char folder[FABRIC_PATH_BYTES], lock[FABRIC_PATH_BYTES];
	int fd = fabric_path(folder, name, "") ?: fabric_path(lock, name, LOCK_SUFFIX);

	if (!fd && is_plainly_taken(name, folder, lock))
		return -EEXIST;

	fd = fd ?: fabric_lock(name, true);
	if (fd < 0) {
		runtime_path(folder);
		log_error("cannot lock fabric '%s' in %s: %s", name, folder, strerror(-fd));
	} else if (check_path(name, "", folder_is_foreign)) {
		close(fd);
		return -EEXIST;
	}
	return fd;
}

int fabric_check_journal(const char *name)
{
	return check_path(name, FAILURES_SUFFIX, journal_is_foreign);
}

static int mark(int folder)
{
	int fd = sys_call(openat, folder, MARKER_FILE, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
			  0600);

	return fd < 0 ? fd : close(fd);
}

static bool is_at(int folder, const char *path)
{
	struct stat opened, named;

	return !fstat(folder, &opened) && !lstat(path, &named) && opened.st_dev == named.st_dev &&
	       opened.st_ino == named.st_ino;
}

void fabric_remove_folder(const char *name, int folder)
{
	char path[FABRIC_PATH_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(fabric_files); i++)
		remove_tree(folder, fabric_files[i]);
	unlinkat(folder, MARKER_FILE, 0);
	/* What the user has put in the folder stays, and the next start uses the folder again. */
	if (!fabric_path(path, name, "") && is_at(folder, path) && rmdir(path))
		mark(folder);
}

void fabric_remove_stale_folder(const char *name)
{
	char path[FABRIC_PATH_BYTES];
	int folder = fabric_path(path, name, "") ?: open_folder(path);

	if (folder < 0 || lock_file(folder, LOCK_EX) < 0)
		return;
	fabric_remove_folder(name, folder);
	close(folder);
}

int fabric_make_folder(const char *name)
{
	char path[FABRIC_PATH_BYTES];
	int folder, err;

	err = fabric_path(path, name, "") ?: sys_call(mkdirat, AT_FDCWD, path, 0700);
	if (err == -EEXIST) {
		folder = open_folder(path);
		return folder < 0 ? folder : lock_file(folder, LOCK_EX);
	}
	if (err)
		return err;

	folder = sys_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	err = folder < 0 ? folder : mark(folder);
	if (!err)
		return lock_file(folder, LOCK_EX);
	close(folder);
	rmdir(path);
	return err;
}

void fabric_remove_lock(const char *name)
{
	char path[FABRIC_PATH_BYTES];

	if (!fabric_path(path, name, LOCK_SUFFIX) && !lock_is_foreign(path))
		unlink(path);
}
