#include "shm/slot.h"

#include "base/sys.h"
#include "shm/process.h"
#include "shm/thread_state.h"

/* A copy that is still there after this many yields is worth asking the kernel about. */
#define YIELDS_BEFORE_ASKING 4

static THREAD_LOCAL s32 thread_id;
static THREAD_LOCAL u32 last_slot;

void slots_forget_thread(void)
{
	thread_id = 0;
	last_slot = 0;
}

/* The swap is a full barrier: either the daemon sees us busy, or we see what it has unlinked. */
static bool take(struct thread_slot *thread)
{
	return compare_exchange(&thread->epoch, 0, load_acquire(&objects()->epoch));
}

static __cold struct thread_slot *find_idle_slot(struct process *process)
{
	if (!thread_id)
		thread_id = pid_make(own_pid_namespace, sys_call(gettid));

	for (u32 turn = 0;; back_off(turn++)) {
		for (u32 i = 0; i < THREAD_SLOTS; i++) {
			/* Others look only at slots that are counted, so count it first. */
			compare_exchange(&process->slots_used, i, i + 1);
			if (take(&process->slots[i])) {
				last_slot = i;
				return &process->slots[i];
			}
		}
	}
}

struct thread_slot *section_enter(void)
{
	struct thread_slot *thread = &self.process->slots[last_slot];

	lock_order_check(LEVEL_SECTION);
	signals_hold();
	if (unlikely(!thread_id || !take(thread)))
		thread = find_idle_slot(self.process);
	store_relaxed(&thread->tid, thread_id);
	lock_order_note(LEVEL_SECTION, 1);
	return thread;
}

void sections_synchronize(void)
{
	u64 now = __atomic_add_fetch(&objects()->epoch, 1, __ATOMIC_SEQ_CST);

	lock_order_check(LEVEL_SECTION);
	for_each_slot(thread, self.process) {
		u64 epoch;

		for (u32 turn = 0; (epoch = load_acquire(&thread->epoch)) && epoch < now; turn++)
			back_off(turn);
	}
}

/*
 * A halted thread is outside the system call, and will hand the kernel the poison when it goes on.
 * Poison that lands on a later copy only makes that one start again.
 */
void slot_stop_copy(struct thread_slot *thread, u64 copy, bool wait)
{
	exchange(&thread->local[0].iov_len, SIZE_MAX);
	for (u32 turn = 0; wait && load_acquire(&thread->copy) == copy; turn++) {
		s32 tid = load_acquire(&thread->tid);

		if (turn >= YIELDS_BEFORE_ASKING && (tid == thread_id || thread_is_halted(tid)))
			return;
		back_off(turn);
	}
}
