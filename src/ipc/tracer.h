/*
 * Holding a program's other threads while one of them moves pages (preload/pin/hold.c). The daemon
 * does it with ptrace (daemon/tracer.c), since threads may block every signal.
 *
 * OP_HOLD_THREADS brings back a socket. The tracer sends an int on it, 0 or -errno, once the
 * threads stand still, and lets them go when it gets anything back or the socket closes.
 */
#pragma once

#include "base/util.h"

struct hold_request {
	s32 spared[2]; /* the caller, and the helper thread */

	/*
	 * Stopping a thread can cut its system call short. If that call was libc's, the thread is
	 * sent to @resume_entry to finish it (preload/pin/resume.c), which makes its own calls just
	 * before @resume_site.
	 */
	u64 libc_start, libc_end;
	u64 resume_entry, resume_site;
};

/* What it finds on its stack there, below the red zone. */
struct resume_frame {
	u64 return_address;
	s64 number, result;
};

#define RESUME_RED_ZONE 128

/* Which calls may need that. */
enum resume_kind {
	RESUME_NOTHING,
	RESUME_SEND, /* these may have a timeout on their socket, or stop half way */
	RESUME_RECEIVE,
	RESUME_TIMED, /* a plain restart would begin the timeout again */
};

enum resume_kind resume_kind_of(long number);
