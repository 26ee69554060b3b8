/* Moving a queue's pages between the program's heap and the arena. */
#pragma once

#include "engine/queue.h"

/* The daemon has copied the contents already. */
int ring_map(const struct shared_ring *ring);

/* Makes the pages private again, with their contents, since the program will free them. */
void ring_unmap(struct shared_ring *ring, bool tell_daemon);
