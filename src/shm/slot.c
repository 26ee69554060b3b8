#include "shm/slot.h"

#include "base/sys.h"
#include "shm/process.h"

#include <stdio.h>
#include <string.h>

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
		thread_id = sys_call(gettid);

	for (;; sys_yield()) {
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

	if (unlikely(!thread_id || !take(thread)))
		thread = find_idle_slot(self.process);
	thread->tid = thread_id;
	return thread;
}

void sections_synchronize(void)
{
	u64 now = __atomic_add_fetch(&objects()->epoch, 1, __ATOMIC_SEQ_CST);

	for_each_slot(thread, self.process)
	{
		u64 epoch;

		while ((epoch = load_acquire(&thread->epoch)) && epoch < now)
			sys_yield();
	}
}

bool slot_is_running(const struct thread_slot *thread)
{
	char path[32], text[128] = "";
	const char *name_end;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", load_relaxed(&thread->tid));
	fd = sys_open(path, O_RDONLY);
	if (fd < 0)
		return fd != -ENOENT && fd != -ESRCH;
	sys_read(fd, text, sizeof(text) - 1);
	sys_close(fd);

	name_end = strrchr(text, ')');
	return name_end && (!strncmp(name_end, ") R", 3) || !strncmp(name_end, ") D", 3));
}
