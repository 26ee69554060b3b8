/*
 * A small cache of descriptors for other processes' memory and completion channels. What it cannot
 * get or has no room for, the daemon does on our behalf.
 */
#pragma once

#include "base/guarded_fd.h"
#include "ipc/message.h"

/* Returns it with its guard held, or NULL. */
struct guarded_fd *peer_fd_borrow(enum fetch_kind kind, u32 number);

/* Empties the cache if a process or a channel has gone since it was last empty, or if @always. */
void peer_fds_sweep(bool always);

/* In the child, after fork(), which has closed them. */
void peer_fds_after_fork(void);
