/*
 * What the soak's supervisor and its workers share, outside the fabric: how to reach each other,
 * what each has done, and which failures have an excuse.
 */
#pragma once

#include "address.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first have one thread, and the rest many. Each is connected to all others of its kind. */
#define PLAIN_WORKERS 8
#define WORKERS 12
#define BOARD_FD 100

enum counter {
	COUNT_COMPLETIONS,
	COUNT_THREADED_COMPLETIONS,
	COUNT_BYTES,
	COUNT_DATAGRAMS,
	COUNT_ATOMICS,
	COUNT_CONNECTIONS,
	COUNT_FORKS,
	COUNT_RESIZES,
	COUNT_SIGNALS,
	COUNT_REGISTRATIONS,
	COUNTERS
};

struct address {
	uint64_t window, counter;
	uint32_t window_rkey, counter_rkey, qpn, datagram_qpn;
	struct port_address port;
};

/* One worker's end of its connection to another, which only that worker writes. */
struct end {
	_Atomic uint32_t offered; /* the session that @address is for; 0 while it changes */
	_Atomic uint32_t ready;	  /* the session that all below is for; 0 while that changes */
	struct address address;
	_Atomic uint32_t posted, completed;	 /* requests */
	_Atomic uint32_t acknowledged, received; /* messages, to the peer and from it */
};

struct board {
	uint64_t seed;
	_Atomic bool failed;
	_Atomic bool quiet;	/* post nothing new */
	_Atomic uint32_t flaps; /* odd while a link is down */
	_Atomic uint64_t counters[COUNTERS];
	/* Whoever advances the session of a pair has both workers connect afresh. */
	_Atomic uint32_t sessions[WORKERS][WORKERS];
	struct seat {
		_Atomic bool started, dying;
		_Atomic bool device_is_dead;
		_Atomic bool is_cut_off; /* its host's cable has been pulled */
		_Atomic uint32_t lives;
		_Atomic uint32_t exits; /* odd from when it deregisters until it has gone */
		_Atomic uint64_t datagrams;
		struct end ends[WORKERS];
	} seats[WORKERS];
};

extern struct board *board;

static inline bool is_threaded(int worker)
{
	return worker >= PLAIN_WORKERS;
}

static inline bool are_peers(int a, int b)
{
	return a != b && is_threaded(a) == is_threaded(b);
}

void board_map(void);
_Atomic uint32_t *session_of(int a, int b);
void end_sessions_of(int worker);

void soak_fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
#define must(condition) \
	((condition) ? (void)0 : soak_fail("%s:%d: not %s (%m)", __FILE__, __LINE__, #condition))

uint64_t mix(uint64_t value);
/* From the sequence that @state seeds. */
uint32_t random_below(uint64_t *state, uint32_t bound);

/* The bytes that belong to a key. No two keys, and no two places, have the same. */
void payload_fill(uint8_t *bytes, size_t size, uint64_t key);
void payload_check(const uint8_t *bytes, size_t size, uint64_t key, const char *what);

/* For a region whose pages were given back when it was deregistered. */
void check_untouched(void *region, size_t size);

/* @argv is what the worker replaces itself with, on SIGUSR1. */
void worker_run(int index, char **argv) __attribute__((noreturn));
