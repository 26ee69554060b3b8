/*
 * What we touch of a DevX queue without being asked to: its doorbell record, and a mirrored CQ's
 * entries. A program may unmap or replace those pages while the queue lives, since an adapter keeps
 * to the ones that it has pinned. So each has a region of its own (hca/pins.h), named by @key.
 *
 * These need a section, and return 0 or an error of mem/access.h.
 */
#pragma once

#include "mem/access.h"

struct devx_address {
	u32 node, key;
	u64 address;
};

int devx_memory_read(struct thread_slot *thread, struct devx_address from, u32 *word);
/* The last eight bytes land last. */
int devx_memory_write(struct thread_slot *thread, struct devx_address to, const void *bytes,
		      u32 size);
int devx_memory_exchange(struct thread_slot *thread, struct devx_address at, u32 *word);
