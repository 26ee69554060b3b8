/*
 * Queue memory that has moved from a program's heap onto the arena, where peers can reach it.
 * It lasts until its queue has let go of it and the program has unmapped it.
 */
#pragma once

#include "hca/cmd.h"
#include "hca/process.h"
#include "shm/table.h"

/*
 * Each ring splits a mapping in three, and Linux allows a process 65,530. So a process that has
 * this many gets no more CQs; and well before that, its receive queues stay in its own memory.
 */
#define MAX_RINGS 28672
#define MAX_RINGS_FOR_RQS 12000

struct ring {
	struct list link;	     /* on its process's list, while mapped */
	struct hca_process *process; /* NULL once unmapped */
	u64 address, size;
	u64 born; /* for retire_since() */
	arena_ref memory;
	bool in_use;
};

/* Whether the caller's pages are anonymous and private, so that nobody would see them move. */
bool ring_may_move(const struct hca_cmd *cmd, u64 address, u64 size);

/*
 * Copies the caller's pages at @address, which the queue must have to itself, to the arena.
 * Returns -EFAULT or -ENOMEM on failure.
 */
int ring_create(struct hca_cmd *cmd, u64 address, u64 size, struct ring **created);
/* Has the caller map it in their place. */
void ring_share(struct ring *ring, struct hca_cmd *cmd, u32 handle);
/* The queue lets go. @ring may be NULL. */
void ring_release(struct ring *ring);

void rings_forget_process(struct hca_process *process);
