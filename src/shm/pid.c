#include "shm/pid.h"

#include "base/sys.h"

#include <stdio.h>

u32 own_pid_namespace;

/* Each plus one. */
static int proc_fds[PID_NAMESPACES];

struct proc_path {
	int folder;
	char text[64];
};

int pid_namespace_proc(u32 namespace)
{
	return proc_fds[namespace] - 1;
}

void pid_namespace_set_proc(u32 namespace, int fd)
{
	proc_fds[namespace] = fd + 1;
}

static int locate(s32 id, const char *name, struct proc_path *path)
{
	path->folder = pid_is_here(id) ? AT_FDCWD : pid_namespace_proc(pid_namespace(id));
	snprintf(path->text, sizeof(path->text), "%s%d/%s", pid_is_here(id) ? "/proc/" : "",
		 pid_local(id), name);
	return path->folder == -1 ? -EXDEV : 0;
}

int pid_open(s32 id, const char *name, int flags)
{
	struct proc_path path;

	return locate(id, name, &path) ?:
		       sys_call(openat, path.folder, path.text, flags | O_CLOEXEC, 0);
}

int pid_stat(s32 id, const char *name, struct stat *status)
{
	struct proc_path path;

	return locate(id, name, &path) ?: sys_call(newfstatat, path.folder, path.text, status, 0);
}

long pid_readlink(s32 id, const char *name, char *text, size_t size)
{
	struct proc_path path;

	return locate(id, name, &path) ?: sys_call(readlinkat, path.folder, path.text, text, size);
}
