#include "base/proc.h"

#include "base/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int proc_count_ids(int fd, s32 *own)
{
	struct lines status = { .fd = fd };
	const char *line;
	int count = 0;

	if (fd < 0)
		return fd;
	while ((line = lines_next(&status)) && strncmp(line, "NSpid:", strlen("NSpid:")) != 0)
		;
	for (; line && (line = strchr(line, '\t')); count++)
		*own = strtol(++line, NULL, 10);
	sys_close(fd);
	return count;
}

int proc_open(void)
{
	s32 own;
	int count = proc_count_ids(sys_open("/proc/self/status", O_RDONLY), &own);

	if (count == -ENOENT || count > 1)
		return -EXDEV;
	return count < 0 ? count : sys_open("/proc", O_RDONLY | O_DIRECTORY);
}

u64 proc_pid_namespace(int proc, const char *process)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "%.16s/ns/pid", process);
	return sys_call(newfstatat, proc, path, &status, 0) ? 0 : status.st_ino;
}
