#include "ipc/paths.h"

#include "base/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

bool fabric_name_valid(const char *name)
{
	size_t length = strspn(name, NAME_CHARACTERS);

	return length && length <= FABRIC_NAME_MAX && !name[length];
}

int runtime_path(char path[FABRIC_PATH_BYTES])
{
	const char *chosen = getenv(ENV_RUNTIME_DIR);
	char start[FABRIC_PATH_BYTES] = "";
	long err = 0;
	int length;

	if (!chosen || !*chosen) {
		snprintf(path, FABRIC_PATH_BYTES, "/tmp/ibweave-%u", geteuid());
		return 0;
	}
	if (*chosen != '/')
		err = sys_call(getcwd, start, sizeof(start));
	length = snprintf(path, FABRIC_PATH_BYTES, "%s%s%s", start, *start ? "/" : "", chosen);
	if (err == -ERANGE || length >= FABRIC_PATH_BYTES)
		return -ENAMETOOLONG;
	return err < 0 ? err : 0;
}

int fabric_path(char path[FABRIC_PATH_BYTES], const char *name, const char *suffix)
{
	int err = runtime_path(path);
	size_t used = strlen(path);
	int room = FABRIC_PATH_BYTES - used;

	if (err)
		return err;
	return snprintf(path + used, room, "/%s%s", name, suffix) < room ? 0 : -ENAMETOOLONG;
}

int runtime_check(void)
{
	char path[FABRIC_PATH_BYTES];
	struct stat status;
	int err;

	err = runtime_path(path);
	err = err ?: sys_call(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
	if (err)
		return err;
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
		return -EACCES;
	return 0;
}
