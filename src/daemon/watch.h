/* A descriptor that the loop watches for input, and owns. */
#pragma once

#include "daemon/caller.h"

struct watch;

/* Takes over @fd, even on failure, when it returns NULL. A negative @fd is a failure. */
struct watch *watch_start(int fd, void (*ready)(void *arg), void *arg);
/* Closes the descriptor. @watch may be NULL, or the one whose function is running. */
void watch_stop(struct watch *watch);

/* Calls @ended when the process has. */
struct watch *watch_process(const struct caller *process, void (*ended)(void *arg), void *arg);
