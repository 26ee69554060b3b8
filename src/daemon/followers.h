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

struct client;

struct followed {
	u64 errors; /* every failure that failure_is_error() and is not allowed, journalled or not
		     */
	struct journal failures, leaks;
	/* Of the followed processes that have ended, and in the end of all. */
	bool has_traffic;
	bool on_several_hosts;
	u32 host; /* of one of them; NO_HOST if none has opened a device */
};

/* A process has attached, and waits for the reply: this is the time to find its ancestors. */
void followers_note_process(const struct client *client);

/* Before a client is destroyed. */
void followers_note_end(const struct client *client);

void followers_tell(const struct failure *failure);
