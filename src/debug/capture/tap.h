/* Shows requests and responses to the captures that are running, packet by packet. */
#pragma once

#include "shm/slot.h"
#include "transport/request.h"

/*
 * The first @packets of a run between two hosts. A request is shown before the responder acts, so
 * that the peer's reply cannot be captured ahead of it.
 */
void tap_run(struct thread_slot *thread, const struct run *run, u32 packets, u32 from, u32 to);
