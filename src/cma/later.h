/*
 * Work that must not end before the call that started it has returned.
 *
 * Linux resolves addresses and routes, and joins groups, on a work queue. So a program that takes
 * its next step without waiting for the event fails there, and must fail here.
 */
#pragma once

#include "mad/timer.h"

struct cma_later {
	struct list link;
	struct mad_timer timer;
	s32 pid;
	void (*run)(struct cma_later *later);
};

void cma_later_init(struct cma_later *later, s32 pid);
void cma_later_start(struct cma_later *later, void (*run)(struct cma_later *later));
void cma_later_cancel(struct cma_later *later);

/* A process has asked for an event and found none, so its work need wait no longer. */
void cma_later_hurry(s32 pid);
