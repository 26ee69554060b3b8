/*
 * The helper thread: one in each process that has opened a device, with all signals blocked.
 *
 * It does what is left when no thread of the program is acting as the adapter: retries that fall
 * due, flushes, and doorbells that no hook saw. It also notices the daemon's death.
 */
#pragma once

#include "base/util.h"

/* Returns the thread's id, or -errno. The thread then waits for helper_proceed(). */
int helper_create(void);
/* If the process could not attach, the thread ends. */
void helper_proceed(bool attached);

/* Makes sure that it wakes no later than @deadline. */
void helper_wake_by(u64 deadline);
