/* Attaches strict mode, faults and captures to a send queue, in that order. */
#pragma once

#include "debug/fault/inject.h"
#include "debug/strict/strict.h"

/* A send queue's state for them. It starts as all zeros. */
struct sq_debug {
	u32 reset_generation;
	bool is_strict, has_faults; /* since the queue last ran */
	struct backlog backlog;
	struct fault_state fault;
	struct strict strict;
};

/* For the send queue of a struct queue. */
extern const struct tracepoints queue_tracepoints;

void sq_debug_destroy(struct sq_debug *debug);
