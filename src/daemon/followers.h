/*
 * Followers: the `ibweave run`s that want the failures of their own descendants.
 *
 * The "follow" command gives the caller a socket, whose first message carries a memfd of struct
 * followed. Each later message says that there is a new entry. So a follower that is slow or
 * stopped holds nobody up and misses nothing. When its command has ended it shuts the socket down
 * for writing, and the daemon closes the other end once the records are complete.
 */
#pragma once

#include "debug/journal.h"

struct followed {
	u64 errors; /* every failure that failure_is_error() and is not allowed, journalled or not
		     */
	struct journal failures, leaks;
};

/* A process has attached, and waits for the reply: this is the time to find its ancestors. */
void followers_note_process(s32 pid);

void followers_tell(const struct failure *failure);
