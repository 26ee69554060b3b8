/*
 * Process and thread ids that are unique in a fabric, whose programs may be in several PID
 * namespaces. The low bits are the number that the thread's own namespace knows, and the rest say
 * which namespace that is: 0 for the daemon's.
 *
 * Every id that is shared or compared is of this kind, unless it is said to be local. Users are
 * shown pid_local(), and a system call may be given that only if pid_is_here().
 */
#pragma once

#include "base/util.h"

#include <sys/stat.h>

/* Linux's PID_MAX_LIMIT is 1 << PID_BITS. */
#define PID_BITS 22
#define PID_NAMESPACES 512

/* That of this process. */
extern u32 own_pid_namespace;

static inline s32 pid_make(u32 namespace, s32 local)
{
	return namespace << PID_BITS | local;
}

static inline u32 pid_namespace(s32 id)
{
	return (u32)id >> PID_BITS & (PID_NAMESPACES - 1);
}

static inline s32 pid_local(s32 id)
{
	return id & (BIT(PID_BITS) - 1);
}

static inline bool pid_is_here(s32 id)
{
	return pid_namespace(id) == own_pid_namespace;
}

/*
 * These reach /proc/ID/@name. Only the daemon can do so in another namespace: anyone else gets
 * -EXDEV.
 */
int pid_open(s32 id, const char *name, int flags);
int pid_stat(s32 id, const char *name, struct stat *status);
long pid_readlink(s32 id, const char *name, char *text, size_t size);

/* For the daemon: the descriptor of another namespace's /proc, or -1 if that has gone. */
int pid_namespace_proc(u32 namespace);
void pid_namespace_set_proc(u32 namespace, int fd);
