#include "daemon/caller.h"

#include "base/proc.h"
#include "base/sys.h"
#include "ipc/socket.h"
#include "shm/table.h"

#include <dirent.h>
#include <stdlib.h>

/* The open /proc keeps a namespace in being, so its inode number is not reused meanwhile. */
static struct {
	u64 inode;
	u32 holders;
} namespaces[PID_NAMESPACES];

void pid_namespace_get(u32 namespace)
{
	if (namespace)
		namespaces[namespace].holders++;
}

void pid_namespace_put(u32 namespace)
{
	if (!namespace || --namespaces[namespace].holders)
		return;
	close(pid_namespace_proc(namespace));
	pid_namespace_set_proc(namespace, -1);
}

static u32 find_namespace(u64 inode)
{
	for (u32 i = 1; i < PID_NAMESPACES; i++)
		if (namespaces[i].holders && namespaces[i].inode == inode)
			return i;
	return 0;
}

/* Numbers are handed out in turn, since records outlive the processes that they name. */
static int add_namespace(u64 inode, int *proc)
{
	static u32 last;
	struct stat status;
	int err = sys_fstat(*proc, &status);

	for (u32 tries = 1; !err && tries < PID_NAMESPACES; tries++) {
		last = last % (PID_NAMESPACES - 1) + 1;
		if (namespaces[last].holders)
			continue;
		namespaces[last].inode = inode;
		objects()->proc_devices[last] = status.st_dev;
		pid_namespace_set_proc(last, exchange(proc, -1));
		return last;
	}
	return err ?: -EUSERS;
}

int caller_introduce(struct caller *caller, const struct rpc_request *request, struct message *in)
{
	int namespace;

	if (pid_namespace(caller->pid) || request->address >= BIT(PID_BITS))
		return -EINVAL;
	caller->pid = 0;
	if (in->num_fds < request->length)
		return -ENFILE;
	if (!request->argument || !in->num_fds)
		return 0;

	namespace = find_namespace(request->argument);
	namespace = namespace ?: add_namespace(request->argument, &in->fds[0]);
	if (namespace < 0)
		return namespace;
	pid_namespace_get(namespace);
	caller->pid = pid_make(namespace, request->address);
	if (in->num_fds > 1)
		caller->pidfd = exchange(&in->fds[1], -1);
	return 0;
}

void caller_release(struct caller *caller)
{
	pid_namespace_put(pid_namespace(caller->pid));
	if (caller->pidfd >= 0)
		close(caller->pidfd);
}

static u64 inode_of(u32 namespace)
{
	return namespace ? namespaces[namespace].inode : proc_pid_namespace(AT_FDCWD, "/proc/self");
}

bool pid_any_alias(s32 pid, u32 outer, bool (*test)(s32 alias, const void *arg), const void *arg)
{
	int proc = pid_namespace_proc(outer);
	int fd = openat(proc, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *processes = fd < 0 ? NULL : fdopendir(fd);
	u64 wanted = inode_of(pid_namespace(pid));
	bool found = false;

	if (!processes) {
		close(fd);
		return false;
	}
	for (const struct dirent *entry; !found && (entry = readdir(processes));) {
		s32 alias = pid_make(outer, strtol(entry->d_name, NULL, 10)), own;

		found = pid_local(alias) &&
			(proc_pid_namespace(proc, entry->d_name) ?: wanted) == wanted &&
			proc_count_ids(pid_open(alias, "status", O_RDONLY), &own) > 1 &&
			own == pid_local(pid) && test(alias, arg);
	}
	closedir(processes);
	return found;
}
