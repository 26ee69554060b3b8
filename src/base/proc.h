/* What /proc says of PID namespaces. */
#pragma once

#include "base/util.h"

/*
 * Reads and closes a thread's "status". Returns how many ids the thread has, one for each namespace
 * from that of this /proc down to its own; or -errno, as is @fd if that is negative. @own is set to
 * the last.
 */
int proc_count_ids(int fd, s32 *own);

/* Opens /proc. Returns -EXDEV if it is missing, or does not belong to our PID namespace. */
int proc_open(void);

/* The inode number of the PID namespace of @process, a folder in @proc; or 0, if it is hidden. */
u64 proc_pid_namespace(int proc, const char *process);
