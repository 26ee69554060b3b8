/* Whether a host's programs are held up by this machine's want of cores. */
#pragma once

#include "base/util.h"

#define RUNNABLE_THREADS 64

/* The threads that have been found runnable, and the CPU time that each had used by then. */
struct runnable {
	u32 count;
	struct {
		s32 tid; /* shm/pid.h */
		u64 used_ns;
	} threads[RUNNABLE_THREADS];
};

/*
 * Whether a thread of the host could go on, and has not had a core for long since @seen, which
 * starts as zeros, first found it so. A thread that sleeps or spins does not count.
 */
bool host_waits_for_core(u32 host, struct runnable *seen);
