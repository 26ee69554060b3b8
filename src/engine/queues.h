/* This process's CQs, QPs and SRQs: what it must do for them that the daemon cannot. */
#pragma once

#include "ipc/message.h"

/* Before any of the rest, by one thread at a time. */
int queues_init(void);

/* Applies an effect of a command on uverbs file @file, which is open as @fd. */
int queues_apply(u32 file, int fd, const struct effect *effect);

/* The program takes a queue for destroyed, whatever the daemon does. */
void queues_abandon(u32 file, u32 handle);

/* The program has closed the file, whatever it had left in it. */
void queues_forget_file(u32 file);

/* Waits out the copies to and from a process's memory. */
void queues_revoke_copies(u32 space);

/* The device has died: fails every QP, and flushes it. */
void queues_fail_all(void);

void queues_before_fork(void);
void queues_after_fork_in_parent(void);
void queues_after_fork_in_child(void);
