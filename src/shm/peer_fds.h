/* Descriptors of other processes' memory and completion channels. Each slot keeps its own. */
#pragma once

#include "ipc/message.h"
#include "shm/slot.h"

/* Returns -ENOENT unless the slot has it already. */
int peer_fd_cached(const struct thread_slot *thread, enum fetch_kind kind, u32 number);
/* Asks the daemon if need be. Returns -errno if it is gone. */
int peer_fd(const struct thread_slot *thread, enum fetch_kind kind, u32 number);

/* Empties the caches of idle slots, if anything has gone since they were last emptied. */
void peer_fds_sweep(void);
/* In the child, after fork(). */
void peer_fds_close_all(void);
