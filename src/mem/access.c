#include "mem/access.h"

#include "base/sys.h"
#include "shm/peer_fds.h"
#include "shm/process.h"

/* The kernel refuses a whole call that has a negative length, before it copies a byte. */
#define POISON SIZE_MAX

/* The file takes one remote range a call, and reads nothing once the process has gone. */
static __noinline long copy_by_file(int fd, const struct iovec *local, int num_local, u64 address,
				    enum direction direction)
{
	long done = direction == OUTWARD ? sys_call(pwritev, fd, local, num_local, address, 0) :
					   sys_call(preadv, fd, local, num_local, address, 0);

	if (!done)
		return -ESRCH;
	return done == -EIO || done == -EOVERFLOW ? -EFAULT : done;
}

static long copy_by_thread(u32 tid, const struct iovec *local, long num_local,
			   const struct iovec *remote, long num_remote, enum direction direction)
{
	if (direction == OUTWARD)
		return sys_call(process_vm_writev, tid, local, num_local, remote, num_remote, 0L);
	return sys_call(process_vm_readv, tid, local, num_local, remote, num_remote, 0L);
}

static bool is_forbidden(long result)
{
	return result == -EPERM || result == -ENOSYS || result == -EACCES;
}

static int fetch_memory_fd(const struct thread_slot *thread, u32 space)
{
	int fd = peer_fd(thread, FETCH_MEMORY, space);

	return fd >= 0 || fd == -ESRCH ? fd : -EPERM;
}

int memory_access(const struct thread_slot *thread, u32 space, u64 address, void *buffer,
		  size_t size, enum direction direction)
{
	struct iovec local = { buffer, size }, remote = { u64_to_ptr(address), size };
	const struct process *process = process_find_alive(space);
	int fd = peer_fd_cached(thread, FETCH_MEMORY, space);
	long done = -EPERM;

	if (!process)
		return -ESRCH;
	if (!size)
		return 0;
	if (fd < 0)
		done = copy_by_thread(process->tid, &local, 1, &remote, 1, direction);
	if (is_forbidden(done)) {
		fd = fetch_memory_fd(thread, space);
		done = fd < 0 ? fd : copy_by_file(fd, &local, 1, address, direction);
	}
	if (done == -ESRCH || done == -EPERM)
		return done;
	return done == (long)size ? 0 : -EFAULT;
}

/* Cuts the local list down to the first remote range, and returns how many entries remain. */
static int fit_first_range(struct thread_slot *thread, int num_local)
{
	size_t left = thread->remote[0].iov_len;
	int n = 0;

	for (; n < num_local && left; n++) {
		size_t length = load_relaxed(&thread->local[n].iov_len);

		/* The swap leaves a revoker's poison in place. */
		if (length != POISON && length > left)
			compare_exchange(&thread->local[n].iov_len, length, left);
		left -= min(length, left);
	}
	return n;
}

__flatten long memory_copy(struct thread_slot *thread, u32 space, int num_local, int num_remote,
			   enum direction direction)
{
	const struct process *process = process_find_alive(space);
	int fd = peer_fd_cached(thread, FETCH_MEMORY, space);
	long done;

	if (unlikely(!process))
		return -ESRCH;
	if (unlikely(fd >= 0))
		num_local = fit_first_range(thread, num_local);

	/* Pairs with memory_revoke(): either it sees this copy, or we see its revocation. */
	exchange(&thread->copy, (u64)++thread->copies << 32 | space);
	if (unlikely(!memory_is_current(thread)))
		done = -EAGAIN;
	else if (likely(fd < 0))
		done = copy_by_thread(process->tid, thread->local, num_local, thread->remote,
				      num_remote, direction);
	else
		done = copy_by_file(fd, thread->local, num_local,
				    (uintptr_t)thread->remote[0].iov_base, direction);
	store_release(&thread->copy, 0);

	if (likely(done > 0))
		return done;
	if (fd < 0 && is_forbidden(done)) {
		fd = fetch_memory_fd(thread, space);
		return fd < 0 ? fd : -EAGAIN;
	}
	if (done == -EAGAIN || load_relaxed(&thread->local[0].iov_len) == POISON)
		return -EAGAIN;
	return done == -ESRCH || done == -EPERM ? done : -EFAULT;
}

/*
 * A thread that is stopped or asleep is outside the system call, and will hand the kernel the
 * poison when it goes on. Poison that lands on a later copy only makes that one start again.
 */
static void stop_copy(struct thread_slot *thread, u64 copy, bool wait)
{
	exchange(&thread->local[0].iov_len, POISON);
	for (int i = 0; wait && load_acquire(&thread->copy) == copy; i++) {
		if (i >= 4 && !slot_is_running(thread))
			return;
		sys_yield();
	}
}

void memory_revoke(u32 space, bool wait)
{
	__atomic_fetch_add(&objects()->revocations, 1, __ATOMIC_SEQ_CST);
	for_each_process(process) {
		for_each_slot(thread, process)
		{
			u64 copy = load_acquire(&thread->copy);

			if (copy && ((u32)copy == space || process->number == space))
				stop_copy(thread, copy, wait);
		}
	}
}

void slot_revoke_copy(struct thread_slot *thread)
{
	u64 copy;

	__atomic_fetch_add(&objects()->revocations, 1, __ATOMIC_SEQ_CST);
	copy = load_acquire(&thread->copy);
	if (copy)
		stop_copy(thread, copy, true);
}
