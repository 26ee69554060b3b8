/*
 * A descriptor of our own inside a program, which may have to move: the program can ask dup2() for
 * its number at any time. Whoever uses the number holds the guard meanwhile.
 */
#pragma once

#include "base/mutex.h"

#define GUARD_CLOSED BIT(31)

struct guarded_fd {
	int fd;
	u32 users; /* with GUARD_CLOSED while @fd is being changed */
};

static inline void guarded_fd_put(struct guarded_fd *guard)
{
	__atomic_fetch_sub(&guard->users, 1, __ATOMIC_RELEASE);
}

static inline int guarded_fd_get(struct guarded_fd *guard)
{
	for (u32 turn = 0; __atomic_fetch_add(&guard->users, 1, __ATOMIC_ACQUIRE) & GUARD_CLOSED;
	     turn++) {
		guarded_fd_put(guard);
		back_off(turn);
	}
	return load_relaxed(&guard->fd);
}
