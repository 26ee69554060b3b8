#include "preload/queues.h"

#include "base/clock.h"

int queues_apply(u32 file, const struct effect *effect)
{
	return -EOPNOTSUPP;
}

void queues_forget_file(u32 file)
{
}

u64 queues_tend(void)
{
	return NEVER;
}

void queues_fail_all(void)
{
}

void queues_before_fork(void)
{
}

void queues_after_fork_in_parent(void)
{
}

void queues_after_fork_in_child(void)
{
}
