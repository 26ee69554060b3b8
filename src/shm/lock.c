#include "shm/lock.h"

#include "mem/access.h"
#include "shm/process.h"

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

	if (!holder || slot_is_running(holder) || !compare_exchange(&lock->word, word, thread->id))
		return false;
	slot_revoke_copy(holder);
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
