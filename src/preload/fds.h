/* Which of the program's descriptors are device files, and which are our own. */
#pragma once

#include "ipc/message.h"

#define FD_TABLE_SIZE BIT(20)

/* The daemon reads it, to learn which file a command means by a descriptor. */
extern struct fd_slot fd_table[FD_TABLE_SIZE];

/* The whole cost of being loaded, for a call on an ordinary descriptor. */
static inline bool fd_is_tracked(int fd)
{
	return (unsigned int)fd < FD_TABLE_SIZE && unlikely(load_relaxed(&fd_table[fd].kind));
}

/* Its kind is FILE_NONE if the descriptor has been closed behind our back, as fclose() does. */
struct fd_slot fd_lookup(int fd);

int fd_track(int fd, struct fd_slot slot);
/* Returns what it was, if it was this process's last descriptor of a device file. */
struct fd_slot fd_untrack(int fd);
/* The lowest tracked descriptor from @from on, or -1. */
int fd_next_tracked(unsigned int from);

/* A child of vfork() has descriptors of its own, but shares the table, so it must leave it be. */
bool fds_are_ours(void);
/* In the child, after fork(), where no call is under way any more. */
void fds_after_fork(void);

/* A copy of a descriptor for as long as one call lasts, out of the program's way; or -errno. */
int fd_hold(int fd);
void fd_let_go(int held);

/* Moves a descriptor of our own out of the program's way. Passes an error through. */
int private_fd_keep(int fd);
void private_fd_close(int fd);
