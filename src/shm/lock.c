#include "shm/lock.h"

#include "shm/process.h"
#include "shm/thread_state.h"

/* Long enough for a running holder to finish a short copy. */
#define SPINS 256

static struct thread_slot *slot_by_id(u32 id)
{
	struct process *process = process_in_slot((id - 1) / THREAD_SLOTS % PROCESS_SLOTS);

	return process ? &process->slots[(id - 1) % THREAD_SLOTS] : NULL;
}

static bool steal(struct thread_slot *thread, struct lock *lock, u32 word)
{
	struct thread_slot *holder = word & LOCK_CLAIMED ? slot_by_id(word & ~LOCK_CLAIMED) : NULL;
	u64 copy;

	if (!holder || !thread_is_halted(load_acquire(&holder->tid)) ||
	    !compare_exchange(&lock->word, word, thread->id))
		return false;
	__atomic_fetch_add(&objects()->revocations, 1, __ATOMIC_SEQ_CST);
	copy = load_acquire(&holder->copy);
	if (copy)
		slot_stop_copy(holder, copy, true);
	return true;
}

bool lock_contend(struct thread_slot *thread, struct lock *lock)
{
	u32 word = 0;

	for (int i = 0; i < SPINS; i++) {
		word = load_relaxed(&lock->word);
		if (!word && compare_exchange(&lock->word, 0, thread->id))
			return true;
		cpu_relax();
	}
	return steal(thread, lock, word);
}
