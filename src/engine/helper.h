/*
 * The helper thread: one in each process that has a device open, with all signals blocked.
 *
 * It does what is left when no thread of the program is acting as the adapter: retries that fall
 * due, flushes, and doorbells that no hook saw.
 */
#pragma once

#include "base/util.h"

/*
 * Starts it. @announce is called with its id, and may fail the start. The thread calls @keep_house
 * ten times a second, with no lock held.
 */
int helper_start(long (*announce)(s32 tid), void (*keep_house)(void));
/* Returns once the kernel no longer counts it among the process's threads. */
void helper_stop(void);

bool helper_is_current_thread(void);

/* Makes sure that it wakes no later than @deadline. */
void helper_wake_by(u64 deadline);

/* In between, the helper thread touches only its own stack, and others who call this wait. */
void helper_pause(void);
void helper_resume(void);
