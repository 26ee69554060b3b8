/* Standing in front of the program's signal handlers, so that they can be held back. */
#pragma once

#include "base/signals.h"

/* From now on. A program that never opens a device keeps its handlers to itself. */
void signals_take_over(void);

/* The program has just set what a signal does. */
void signals_note_action(int number);

/* The program's handler for the signal. Ask before a new one is set. */
sighandler_t signals_handler(int number);

/* Makes an action that the kernel has reported look as the program set it, with @handler. */
void signals_disguise(struct sigaction *action, sighandler_t handler);
