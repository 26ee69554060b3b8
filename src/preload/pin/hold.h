/* Making sure that nobody else touches some of this process's memory, while its pages move. */
#pragma once

#include "mem/pinned.h"
#include "shm/slot.h"

/*
 * Whoever pins, unpins or forks starts with this. It pauses the helper thread, keeps out others who
 * would do the same, and enters a section.
 */
void mover_begin(void);
void mover_end(void);

/* Whether pages may move at all. The books are locked. */
bool hold_is_allowed(void);

/*
 * Runs @work with the program's other threads held, copies to @start..@end kept out, no signal let
 * in, and a stack of its own. Returns why it could not. The books are locked.
 */
enum unpinned hold_and_run(u64 start, u64 end, void (*work)(void *arg), void *arg);
/* The same with nobody held or kept out, for work that can do without. */
void run_unheld(void (*work)(void *arg), void *arg);

/* For @work. The threads go on if the daemon dies. */
bool hold_is_intact(void);
