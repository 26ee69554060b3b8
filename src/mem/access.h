/*
 * Reaching into another process's memory, and making sure that nobody still does.
 *
 * Copies go by process_vm_writev() and process_vm_readv(). Where Yama or seccomp forbids those,
 * and between PID namespaces, they go through the /proc/self/mem descriptor that the owner gave the
 * daemon; or, in a process that cannot spare a descriptor for that, the daemon makes them.
 *
 * Errors: -ESRCH, the process is gone; -EFAULT, no byte could be copied; -EPERM, there is no way
 * in; -EAGAIN, something was revoked and the caller must look up its keys again; -EBUSY, the
 * owner is moving the pages, and the caller must try again later.
 */
#pragma once

#include "shm/process.h"

enum direction {
	INWARD,
	OUTWARD
};

/* On joining a fabric: a child may be in another PID namespace than its parent. */
void memory_forget_peers(void);

/* For queues and commands, which nobody revokes. All or nothing: returns 0 or -errno. */
int memory_access(struct thread_slot *thread, u32 space, u64 address, void *buffer, size_t size,
		  enum direction direction);

/* Comes before the look-ups whose results memory_copy() will use. */
static inline void memory_begin(struct thread_slot *thread)
{
	thread->revocations = load_acquire(&objects()->revocations);
}

/* Whether nothing has been revoked since memory_begin(). */
static inline bool memory_is_current(const struct thread_slot *thread)
{
	return thread->revocations == load_acquire(&objects()->revocations);
}

/*
 * Copies between thread->local, in this process, and thread->remote, in @space. Returns the number
 * of bytes, which may be short, or -errno.
 */
long memory_copy(struct thread_slot *thread, u32 space, int num_local, int num_remote,
		 enum direction direction);

/*
 * Call it once a key or a QP can no longer be found. Copies to or from @space that have not
 * reached the kernel never will; with @wait, those that have are over when this returns.
 */
void memory_revoke(u32 space, bool wait);

/* Whether a copy has failed for the moment only. */
static inline bool memory_may_retry(int err)
{
	return err == -EAGAIN || err == -EBUSY;
}

/* Keeps other processes' copies by address out of a range of ours, and waits out those under way.
 */
void memory_close_range(u64 start, u64 end);
void memory_open_range(void);

/* For the daemon: carries out OP_COPY for a thread of @process that is waiting for the reply. */
long memory_copy_for(struct process *process, u64 slot, u64 argument);
