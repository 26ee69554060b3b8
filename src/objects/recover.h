/* Cleaning up after a process that died in the middle of being an adapter. For the daemon. */
#pragma once

#include "shm/process.h"

/* Finishes or undoes what its threads were doing, and frees their locks. */
void process_recover(struct process *process);
