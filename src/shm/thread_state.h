/* What the kernel says of a thread, which may be another process's. Ids are shm/pid.h's. */
#pragma once

#include "base/util.h"

/*
 * Whether a thread is known to be halted: stopped, frozen or gone, and so outside any system call
 * that copies. Not knowing gives false.
 */
bool thread_is_halted(s32 tid);

/* Whether the process @pid lists a thread with the local id @tid. For the daemon. */
bool thread_is_listed(s32 pid, s32 tid);

/* Whether a thread has ended, though it may still be listed. For the daemon. */
bool thread_has_ended(s32 tid);

/*
 * A number that stays the same for as long as a halted thread does not run at all; or 0, if it is
 * not known to be halted. For the daemon.
 */
u64 thread_halt_stamp(s32 tid);

/* Whether a process is known to have ended its first thread, and to have just one other. */
bool thread_is_sole_survivor(s32 pid);

/*
 * For the daemon, before any of those. Returns -EXDEV unless /proc belongs to its PID namespace.
 * Programs trust only the mount that the daemon has for their namespace, and otherwise ask it.
 */
int thread_state_init(void);
