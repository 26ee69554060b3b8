/*
 * Memory for struct queue, on pages that hold nothing else.
 *
 * After ibv_fork_init(), a child of fork() lacks every page that a region touches. What our fork
 * handler reads must not be there, and it must not call free(), which reads the neighbours.
 */
#pragma once

#include "engine/queue.h"

/* The caller holds queues_lock. A new queue is zeroed. */
struct queue *queue_alloc(void);
void queue_release(struct queue *queue);
