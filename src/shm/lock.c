#include "shm/lock.h"

#include "mem/access.h"
#include "shm/process.h"

/* Long enough for a running holder to finish a short copy. */
#define SPINS 256

static struct lane *lane_by_id(u32 id)
{
	struct process *process = process_in_slot((id - 1) / LANES % PROCESS_SLOTS);

	return process ? &process->lanes[(id - 1) % LANES] : NULL;
}

static bool steal(struct lane *lane, struct lock *lock, u32 word)
{
	struct lane *holder = word & LOCK_CLAIMED ? lane_by_id(word & ~LOCK_CLAIMED) : NULL;

	if (!holder || lane_is_running(holder) || !compare_exchange(&lock->word, word, lane->id))
		return false;
	memory_revoke_lane(holder);
	return true;
}

bool lock_contend(struct lane *lane, struct lock *lock)
{
	u32 word = 0;

	for (int i = 0; i < SPINS; i++) {
		word = load_relaxed(&lock->word);
		if (!word && compare_exchange(&lock->word, 0, lane->id))
			return true;
		cpu_relax();
	}
	return steal(lane, lock, word);
}
