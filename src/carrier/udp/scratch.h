/* Buffers for the packets that a thread slot is sending and receiving. They are mapped on first
 * use. */
#pragma once

#include "base/sys.h"
#include "shm/slot.h"

#include <sys/mman.h>

/* NULL if there is no memory. Only the slot's thread may ask. */
static inline void *slot_scratch(void *buffers[THREAD_SLOTS], const struct thread_slot *thread,
				 size_t size)
{
	void **buffer = &buffers[thread->id % THREAD_SLOTS];

	if (unlikely(!*buffer))
		*buffer = sys_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);
	return *buffer;
}
