/*
 * Holding the program's signal handlers back while its thread is the adapter or the kernel.
 *
 * To a handler, ringing a doorbell is one store and a command is one system call. It may go on to
 * post, deregister, exit() or longjmp(), so it must never find our work half done. Blocking signals
 * would cost two system calls for each message. Instead, preload/signals.c stands in front of each
 * handler, and a signal that comes at a bad moment is sent again once that is over. Signals without
 * a handler stop or kill the process at once.
 */
#pragma once

#include "base/util.h"

#include <signal.h>

extern THREAD_LOCAL u32 signal_holds, signals_deferred;

/* For a signal handler. Returns false if the program's own must run now. */
bool signal_defer(const siginfo_t *info);
__cold void signals_send_deferred(void);

/* These nest. */
static inline void signals_hold(void)
{
	signal_holds++;
	compiler_barrier();
}

static inline void signals_release(void)
{
	compiler_barrier();
	if (--signal_holds)
		return;
	compiler_barrier();
	if (unlikely(signals_deferred))
		signals_send_deferred();
}
