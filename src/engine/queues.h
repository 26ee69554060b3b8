/* This process's CQs, QPs and SRQs: what it must do for them that the daemon cannot. */
#pragma once

#include "ipc/message.h"

/* Applies an effect of a command on uverbs file @file. On failure a new object is destroyed. */
int queues_apply(u32 file, const struct effect *effect);

/* The program has closed the file, whatever it had left in it. */
void queues_forget_file(u32 file);

/* The device has died: fails every QP, and flushes it. */
void queues_fail_all(void);

void queues_before_fork(void);
void queues_after_fork_in_parent(void);
void queues_after_fork_in_child(void);
