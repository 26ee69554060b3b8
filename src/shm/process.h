/* The shared record of a process. Its number also names its address space. */
#pragma once

#include "base/guarded_fd.h"
#include "ipc/mailbox.h"
#include "ipc/report_ring.h"
#include "shm/slot.h"

#include <fcntl.h>
#include <linux/futex.h>

struct process {
	u32 number;
	u32 host;
	s32 pid; /* shm/pid.h */
	/*
	 * Copies go to this thread and not to the pid, which outlives exec(). The word is also a
	 * robust futex, so the kernel marks it when the thread ends: before the parent can know.
	 * It is 0 while the process has no device open, and so no helper thread. It is local to the
	 * process's PID namespace.
	 */
	u32 tid;
	u32 slots_used;
	u32 attention;	 /* set by anyone: one of its QPs has failed */
	u32 helper_bell; /* a futex, which advances to wake that thread */
	u32 has_traffic; /* set by anyone: see process_note_traffic() */
	u32 must_die;	 /* set by the daemon, where its SIGKILL cannot reach */

	u32 idle_waiters; /* a futex (shm/idle_wait.h) */

	/* While pages move: addresses that copies must keep away from (mem/access.h). */
	u64 closed_start, closed_end;
	u32 swaps;     /* odd while some of those read as zeros */
	u64 pin_inode; /* of its pin file */

	struct report_ring reports __cacheline;
	struct mailbox mailbox __cacheline;
	struct thread_slot slots[THREAD_SLOTS];
};
_Static_assert(sizeof(struct process) <= PROCESS_RECORD_BYTES, "it fits");

/* This process, be it a program or the daemon. */
extern struct self {
	struct process *process;
	u32 number;
	/* A descriptor, with its guard held; or NULL, if none can be had or spared. */
	struct guarded_fd *(*borrow_fd)(enum fetch_kind kind, u32 number);
	/* A new descriptor, which the caller closes; or -errno. */
	int (*fetch_fd)(enum fetch_kind kind, u32 number);
	/* A request without data, from within any lock or section. NULL in the daemon. */
	long (*ask_daemon)(enum request_op op, u64 address, u64 argument);
} self;

static inline struct process *process_in_slot(u32 slot)
{
	return record_in_slot(&objects()->processes[slot], sizeof(struct process));
}

static inline struct process *process_find(u32 number)
{
	return record_find(objects()->processes, PROCESS_SLOTS, number, sizeof(struct process));
}

static inline bool process_is_alive(const struct process *process)
{
	return !(load_relaxed(&process->tid) & FUTEX_OWNER_DIED);
}

/* The id of its helper thread, which is locally 0 if it has none. */
static inline s32 process_helper(const struct process *process)
{
	return pid_make(pid_namespace(process->pid), load_relaxed(&process->tid) & FUTEX_TID_MASK);
}

/* Returns a descriptor of its "maps" (base/mappings.h), or -errno. */
static inline int process_open_maps(const struct process *process)
{
	return pid_open(process_helper(process), "maps", O_RDONLY);
}

/* NULL also if it has died and the daemon has yet to notice. */
static inline struct process *process_find_alive(u32 number)
{
	struct process *process = process_find(number);

	return process && process_is_alive(process) ? process : NULL;
}

/* A request of this process has crossed a cable, and reached a QP of the process @owner. */
static inline void process_note_traffic(u32 owner)
{
	struct process *ends[] = { self.process, process_find(owner) };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (ends[i] && !load_relaxed(&ends[i]->has_traffic))
			store_relaxed(&ends[i]->has_traffic, true);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_process(it)                                                              \
	for (u32 it##_slot = 0; it##_slot < load_relaxed(&objects()->process_slots_used); \
	     it##_slot++)                                                                 \
		for (struct process *it = process_in_slot(it##_slot); it; it = NULL)

#define for_each_slot(it, process)                                                            \
	for (struct thread_slot *it = (process)->slots;                                       \
	     it < (process)->slots + min(load_acquire(&(process)->slots_used), THREAD_SLOTS); \
	     it++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Has the kernel mark self.process->tid when the calling thread, which that names, ends. */
void process_mark_on_exit(void);

void process_wake_helper(struct process *process);
/* Has a process, if it is still there, look at all its queues. */
void process_call(u32 number);

/* For the daemon. The record is published. */
struct process *process_create(u32 host, s32 pid, s32 tid);
