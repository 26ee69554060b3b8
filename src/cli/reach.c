#include "cli/reach.h"

#include "base/log.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool find_program(const char *program, char path[PATH_MAX])
{
	const char *folder = getenv("PATH") ?: "";

	snprintf(path, PATH_MAX, "%s", program);
	if (strchr(program, '/'))
		return true;
	do {
		int length = strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", program);
		if (!access(path, X_OK))
			return true;
		folder += length;
	} while (*folder++);
	return false;
}

/* The dynamic loader ignores LD_PRELOAD when exec gives the program privileges. */
static const char *privilege_of(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "setuid";
	if (status.st_mode & S_ISGID && status.st_gid != getgid())
		return "setgid";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "given capabilities";
	return NULL;
}

static const char *linking_of(int fd)
{
	Elf64_Ehdr header = {};
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) < EI_NIDENT ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "a 32-bit program";
	for (off_t i = 0; i < header.e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment), header.e_phoff + i * header.e_phentsize) ==
			    sizeof(segment) &&
		    segment.p_type == PT_INTERP)
			return NULL;
	return "statically linked";
}

void warn_if_unreachable(const char *program)
{
	char path[PATH_MAX];
	const char *why;
	int fd;

	if (!find_program(program, path))
		return;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	why = privilege_of(path) ?: linking_of(fd);
	close(fd);
	if (why)
		log_error(
			"warning: %s is %s, so the preload library cannot reach it and it will see no adapter",
			path, why);
}
