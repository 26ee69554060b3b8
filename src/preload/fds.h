/* Which of the program's descriptors are device files, and which are our own. */
#pragma once

#include "ipc/message.h"

#define FD_TABLE_SIZE BIT(20)

/*
 * The daemon reads it, to learn which file a command means by a descriptor. It is mapped only once
 * a device is opened: every program has this library, and mlockall() counts all that is mapped.
 */
extern struct fd_slot *fd_table;
extern unsigned int fd_table_used;

/* The whole cost of being loaded, for a call on an ordinary descriptor. */
static inline bool fd_is_tracked(int fd)
{
	return (unsigned int)fd < load_acquire(&fd_table_used) &&
	       unlikely(load_relaxed(&fd_table[fd].kind));
}

/* Before the first fd_track(), by one thread at a time. */
int fds_init(void);

/* Its kind is FILE_NONE if the descriptor has been closed behind our back, as fclose() does. */
struct fd_slot fd_lookup(int fd);

int fd_track(int fd, struct fd_slot slot);
/* Returns what it was, if it was this process's last descriptor of a device file. */
struct fd_slot fd_untrack(int fd);
/* The same, for a descriptor of our own. */
void fd_forget(int fd);
/* The lowest tracked descriptor from @from on, or -1. */
int fd_next_tracked(unsigned int from);

/* Whether the program has any device file open. */
bool fds_have_devices(void);

/* A child of vfork() has descriptors of its own, but shares the table, so it must leave it be. */
bool fds_are_ours(void);
/* In the child, after fork(). */
void fds_after_fork(void);
