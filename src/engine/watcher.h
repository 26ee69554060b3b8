/*
 * Work that no hook brings with it: send queues that have paused, QPs that a peer has failed, and
 * doorbells that the program rings by itself. The helper thread does it, and so does any thread
 * that polls in vain.
 */
#pragma once

#include "engine/queue.h"

/* The caller of these two holds queues_lock. */
void watcher_add(struct queue *queue);
void watcher_forget(struct queue *queue);
void watcher_after_fork(void);

/* A QP's state has changed, so a doorbell may follow soon. */
void watcher_expect(const struct queue *queue);

/* The helper thread's round. Returns when the next one is due. */
u64 watcher_round(void);

/* Looks at the doorbells. */
void watcher_look_now(void);
/* The same, unless another thread is at it: for one that is about to poll CQs by itself. */
void watcher_progress(void);

/*
 * Takes the responses that wait in this process's sockets. On hardware they have completed before a
 * later DREQ shows, or a QP is changed.
 */
void watcher_catch_up(void);

/* Hardware sends what was posted long before a system call is over, so strict mode does too. */
void watcher_before_call(void);

/* Whether this process has ever had a queue. Until then it may not even have the arena. */
bool watcher_is_in_use(void);
/* For a thread that has been polling in vain. Returns whether it found work to do. */
bool watcher_help_out(u64 now);
