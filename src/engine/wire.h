/* This process's lanes (carrier/udp/lane.h), and who reads them: threads that poll, and the helper.
 */
#pragma once

#include "base/util.h"

struct queue;

/* Whether it has any. */
extern bool wire_is_used;

/* For a new QP on a real network. Returns 0 or -ENOMEM. */
int wire_add_queue(struct queue *queue);
void wire_after_fork(void);

/* For a thread whose last poll found nothing. */
void wire_poll(void);

/* Sleeps until a packet comes, or for @ns; unless the daemon reads them, when it returns false. */
bool wire_nap(u64 ns);

/* The helper's part. The caller holds queues_lock. Returns whether more packets may be waiting. */
bool wire_serve(void);
