/* Descriptors of other processes' memory and completion channels. Each lane keeps its own. */
#pragma once

#include "ipc/message.h"
#include "shm/slot.h"

/* Returns -ENOENT unless the lane has it already. */
int peer_fd_cached(const struct lane *lane, enum fetch_kind kind, u32 number);
/* Asks the daemon if need be. Returns -errno if it is gone. */
int peer_fd(const struct lane *lane, enum fetch_kind kind, u32 number);

/* Empties the caches of idle lanes, if anything has gone since they were last emptied. */
void peer_fds_sweep(void);
/* In the child, after fork(). */
void peer_fds_close_all(void);
