/* Moving a queue's pages between the program's heap and the arena. */
#pragma once

#include "engine/queue.h"

/*
 * A ring may be made of freed memory that a registration cache still has a key for. The pinned
 * pages must be there again when the ring has gone. The first returns where it has put them, or 0.
 */
extern const struct ring_keeper {
	u64 (*set_aside)(u64 address, u64 length);
	void (*put_back)(u64 aside, u64 address, u64 length);
} * ring_keeper;

/* The daemon has copied the contents already. */
int ring_map(struct shared_ring *ring);

/* Makes the pages the program's again, with their contents, since the program will free them. */
void ring_unmap(struct shared_ring *ring, bool tell_daemon);
