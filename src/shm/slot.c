#include "shm/slot.h"

#include "base/sys.h"
#include "shm/process.h"

#include <stdio.h>
#include <string.h>

static THREAD_LOCAL s32 thread_id;
static THREAD_LOCAL u32 last_lane;

void lanes_forget_thread(void)
{
	thread_id = 0;
	last_lane = 0;
}

/* The swap is a full barrier: either the daemon sees us busy, or we see what it has unlinked. */
static bool take(struct lane *lane)
{
	return compare_exchange(&lane->epoch, 0, load_acquire(&objects()->epoch));
}

static __cold struct lane *find_idle_lane(struct process *process)
{
	if (!thread_id)
		thread_id = sys_call(gettid);

	for (;; sys_yield()) {
		for (u32 i = 0; i < LANES; i++) {
			/* Others look only at lanes that are counted, so count it first. */
			compare_exchange(&process->lanes_used, i, i + 1);
			if (take(&process->lanes[i])) {
				last_lane = i;
				return &process->lanes[i];
			}
		}
	}
}

struct lane *lane_enter(void)
{
	struct lane *lane = &self.process->lanes[last_lane];

	if (unlikely(!thread_id || !take(lane)))
		lane = find_idle_lane(self.process);
	lane->tid = thread_id;
	return lane;
}

void lanes_quiesce(void)
{
	u64 now = __atomic_add_fetch(&objects()->epoch, 1, __ATOMIC_SEQ_CST);

	for_each_lane(lane, self.process) {
		u64 epoch;

		while ((epoch = load_acquire(&lane->epoch)) && epoch < now)
			sys_yield();
	}
}

bool lane_is_running(const struct lane *lane)
{
	char path[32], text[128] = "";
	const char *name_end;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", load_relaxed(&lane->tid));
	fd = sys_open(path, O_RDONLY);
	if (fd < 0)
		return fd != -ENOENT && fd != -ESRCH;
	sys_read(fd, text, sizeof(text) - 1);
	sys_close(fd);

	name_end = strrchr(text, ')');
	return name_end && (!strncmp(name_end, ") R", 3) || !strncmp(name_end, ") D", 3));
}
