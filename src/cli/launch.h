/* Starting the user's command. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* The statuses of env(1). */
#define EXIT_RUN_FAILED 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* Becomes the command. It first warns if the command is one that a preload cannot reach. */
void launch_exec(char **command) __attribute__((noreturn));

/*
 * Runs the command as a child, passing signals on to it, and returns its wait status. Meanwhile,
 * unless @fd is negative, it calls @ready whenever @fd is readable, until that returns false.
 */
int launch_and_wait(char **command, int fd, bool (*ready)(int fd));

/* Ends this process the way that a child with this wait status ended. */
void launch_exit_like(int status) __attribute__((noreturn));
