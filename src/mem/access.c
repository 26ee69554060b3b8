#include "mem/access.h"

#include "base/sys.h"

#include <string.h>

#define PROXY_BYTES (256U << 10)
/* About a tenth of a second of back_off(). */
#define TURNS_FOR_SWAP 700

/* The argument of OP_COPY, which moves the start of local[0] and remote[0]. */
union proxy_copy {
	u64 argument;
	struct {
		u32 space;
		u32 direction;
	};
};

/*
 * A process has its number in the first once it is known to be in our PID namespace, where the
 * quick calls can name it; and in the second instead once they have been refused.
 */
static u32 reachable[PROCESS_SLOTS], forbidden[PROCESS_SLOTS];

void memory_forget_peers(void)
{
	memset(reachable, 0, sizeof(reachable));
}

static __cold bool note_if_reachable(const struct process *process, u32 space)
{
	if (!pid_is_here(process->pid) || load_relaxed(&forbidden[space % PROCESS_SLOTS]) == space)
		return false;
	store_relaxed(&reachable[space % PROCESS_SLOTS], space);
	return true;
}

static inline bool is_reachable(const struct process *process, u32 space)
{
	return likely(load_relaxed(&reachable[space % PROCESS_SLOTS]) == space) ||
	       note_if_reachable(process, space);
}

static inline long copy_by_thread(const struct process *process, const struct iovec *local,
				  long num_local, const struct iovec *remote, long num_remote,
				  enum direction direction)
{
	u32 tid = load_relaxed(&process->tid);

	if (likely(direction == OUTWARD))
		return sys_call(process_vm_writev, tid, local, num_local, remote, num_remote, 0L);
	return sys_call(process_vm_readv, tid, local, num_local, remote, num_remote, 0L);
}

static bool note_if_forbidden(u32 space, long result)
{
	if (result != -EPERM && result != -ENOSYS && result != -EACCES)
		return false;
	store_relaxed(&forbidden[space % PROCESS_SLOTS], space);
	store_relaxed(&reachable[space % PROCESS_SLOTS], 0);
	return true;
}

/* The file takes one remote range a call, and reads nothing once the process has gone. */
static long copy_by_file(struct guarded_fd *file, const struct iovec *local, int num_local,
			 u64 address, enum direction direction)
{
	int fd = load_relaxed(&file->fd);
	long done = direction == OUTWARD ? sys_call(pwritev, fd, local, num_local, address, 0) :
					   sys_call(preadv, fd, local, num_local, address, 0);

	guarded_fd_put(file);
	if (!done)
		return -ESRCH;
	return done == -EIO || done == -EOVERFLOW ? -EFAULT : done;
}

static long copy_by_daemon(const struct thread_slot *thread, u32 space, enum direction direction)
{
	union proxy_copy copy = { .space = space, .direction = direction };
	long done = self.ask_daemon ?
			    self.ask_daemon(OP_COPY, thread - self.process->slots, copy.argument) :
			    -EPERM;

	return done == -EIO ? -ESRCH : done;
}

/* The daemon's copies can be revoked, as any in a slot can. */
static __cold long access_by_daemon(struct thread_slot *thread, u32 space, u64 address,
				    void *buffer, size_t size, enum direction direction)
{
	u32 revocations = thread->revocations;
	size_t moved = 0;
	long done = 0;

	while (moved < size && (done >= 0 || done == -EAGAIN)) {
		memory_begin(thread);
		slot_set_local(thread, 0, (uintptr_t)buffer + moved, size - moved);
		thread->remote[0] = (struct iovec){ u64_to_ptr(address + moved), size - moved };
		done = copy_by_daemon(thread, space, direction);
		moved += max(done, 0);
	}
	thread->revocations = revocations;
	return moved == size ? (long)size : done;
}

static int access_once(struct thread_slot *thread, const struct process *process, u64 address,
		       void *buffer, size_t size, enum direction direction)
{
	struct iovec local = { buffer, size }, remote = { u64_to_ptr(address), size };
	u32 space = process->number;
	struct guarded_fd *file;
	long done = -EPERM;

	if (is_reachable(process, space))
		done = copy_by_thread(process, &local, 1, &remote, 1, direction);
	if (note_if_forbidden(space, done)) {
		file = self.borrow_fd(FETCH_MEMORY, space);
		done = file ? copy_by_file(file, &local, 1, address, direction) :
			      access_by_daemon(thread, space, address, buffer, size, direction);
	}
	if (done == -ESRCH || done == -EPERM)
		return done;
	return done == (long)size ? 0 : -EFAULT;
}

static bool is_closed(const struct process *process, u64 address, u64 size)
{
	return address < load_acquire(&process->closed_end) &&
	       load_relaxed(&process->closed_start) < address + size;
}

/* A mover spends microseconds in a swap, unless it is stopped there. */
int memory_access(struct thread_slot *thread, u32 space, u64 address, void *buffer, size_t size,
		  enum direction direction)
{
	for (u32 turn = 0; turn < TURNS_FOR_SWAP; back_off(turn++)) {
		const struct process *process = process_find_alive(space);
		u32 swaps;
		int err;

		if (!process)
			return -ESRCH;
		swaps = load_acquire(&process->swaps);
		if (unlikely(swaps % 2) && is_closed(process, address, size))
			continue;
		err = size ? access_once(thread, process, address, buffer, size, direction) : 0;
		if (likely(load_acquire(&process->swaps) == swaps) || direction == OUTWARD)
			return err;
	}
	return -EBUSY;
}

/* Cuts the local list down to the first remote range, and returns how many entries remain. */
static int fit_first_range(struct thread_slot *thread, int num_local)
{
	size_t left = thread->remote[0].iov_len;
	int n = 0;

	for (; n < num_local && left; n++) {
		size_t length = load_relaxed(&thread->local[n].iov_len);

		/* The swap leaves a revoker's poison in place. */
		if (length != SIZE_MAX && length > left)
			compare_exchange(&thread->local[n].iov_len, length, left);
		left -= min(length, left);
	}
	return n;
}

static __cold long copy_indirectly(struct thread_slot *thread, u32 space, int num_local,
				   enum direction direction)
{
	struct guarded_fd *file = self.borrow_fd(FETCH_MEMORY, space);
	long done = -EAGAIN;

	num_local = fit_first_range(thread, num_local);
	if (slot_begin_copy(thread, space, thread->revocations))
		done = file ? copy_by_file(file, thread->local, num_local,
					   (uintptr_t)thread->remote[0].iov_base, direction) :
			      copy_by_daemon(thread, space, direction);
	else if (file)
		guarded_fd_put(file);
	slot_end_copy(thread);
	return done;
}

long memory_copy(struct thread_slot *thread, u32 space, int num_local, int num_remote,
		 enum direction direction)
{
	const struct process *process = process_find_alive(space);
	long done = -EAGAIN;

	if (unlikely(!process))
		return -ESRCH;
	for (int i = 0; unlikely(load_acquire(&process->closed_end)) && i < num_remote; i++)
		if (is_closed(process, (uintptr_t)thread->remote[i].iov_base,
			      thread->remote[i].iov_len))
			return -EBUSY;
	if (!is_reachable(process, space)) {
		done = copy_indirectly(thread, space, num_local, direction);
	} else {
		if (slot_begin_copy(thread, space, thread->revocations))
			done = copy_by_thread(process, thread->local, num_local, thread->remote,
					      num_remote, direction);
		slot_end_copy(thread);
		if (unlikely(done < 0) && note_if_forbidden(space, done))
			return -EAGAIN;
	}

	if (likely(done > 0))
		return done;
	if (done == -EAGAIN || slot_is_poisoned(thread))
		return -EAGAIN;
	return done == -ESRCH || done == -EPERM ? done : -EFAULT;
}

void memory_revoke(u32 space, bool wait)
{
	__atomic_fetch_add(&objects()->revocations, 1, __ATOMIC_SEQ_CST);
	for_each_process(process) {
		for_each_slot(thread, process) {
			u64 copy = load_acquire(&thread->copy);

			if (copy && ((u32)copy == space || process->number == space ||
				     thread->viewed[0] == space || thread->viewed[1] == space))
				slot_stop_copy(thread, copy, wait);
		}
	}
}

/* A copy has either seen the range, or is revoked. */
void memory_close_range(u64 start, u64 end)
{
	store_relaxed(&self.process->closed_start, start);
	store_release(&self.process->closed_end, end);
	memory_revoke(self.number, true);
}

void memory_open_range(void)
{
	store_release(&self.process->closed_end, 0);
}

/* A page at a time if need be, so that a fault shows at its place. */
static long relay(struct thread_slot *own, u32 from_space, u64 from, u32 to_space, u64 to,
		  size_t size)
{
	static u8 buffer[PROXY_BYTES];
	size_t first = min(size, min(PAGE_BYTES - from % PAGE_BYTES, PAGE_BYTES - to % PAGE_BYTES));
	int err;

	err = memory_access(own, from_space, from, buffer, size, INWARD);
	err = err ?: memory_access(own, to_space, to, buffer, size, OUTWARD);
	if (err == -EFAULT && first < size)
		return relay(own, from_space, from, to_space, to, first);
	return err ?: (long)size;
}

/* The slot names our thread meanwhile: a revoker must wait for us, even if its owner is stopped. */
long memory_copy_for(struct process *process, u64 slot, u64 argument)
{
	struct thread_slot *theirs = &process->slots[slot % THREAD_SLOTS], *own = section_enter();
	u64 near = (uintptr_t)theirs->local[0].iov_base,
	    far = (uintptr_t)theirs->remote[0].iov_base;
	size_t size = min(load_relaxed(&theirs->local[0].iov_len), PROXY_BYTES);
	union proxy_copy copy = { argument };
	s32 tid = exchange(&theirs->tid, own->tid);
	long done;

	if (!memory_is_current(theirs) || slot_is_poisoned(theirs))
		done = -EAGAIN;
	else if (copy.direction == OUTWARD)
		done = relay(own, process->number, near, copy.space, far, size);
	else
		done = relay(own, copy.space, far, process->number, near, size);
	store_release(&theirs->tid, tid);
	section_leave(own);
	return done;
}
