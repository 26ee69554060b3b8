/* This process's lanes (carrier/udp/lane.h), and who reads them: threads that poll, and the helper.
 */
#pragma once

#include "base/util.h"

struct queue;

/* Whether it has any. */
extern bool wire_is_used;

/* For a new queue on a real network. Returns 0, -ENOMEM or -EMFILE. */
int wire_add_queue(struct queue *queue);
/* When the last device is closed, and in the child after fork(). */
void wire_forget_lanes(void);

/* For a thread whose last poll found nothing. */
void wire_poll(void);

/* Sleeps until a packet comes, or for @ns; unless the daemon reads them, when it returns false. */
bool wire_nap(u64 ns);

/* The helper's part. The caller holds queues_lock. Returns whether more packets may be waiting. */
bool wire_serve(void);
