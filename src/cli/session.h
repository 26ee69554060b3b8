/* A stay on a fabric, for the subcommands that run a command there. */
#pragma once

#include "cli/shape.h"

#include <sys/types.h>

struct session {
	const char *fabric; /* from --fabric, or NULL; once entered, the fabric's name */
	const char *host;
	struct shape shape; /* if given, the fabric is a private one */
	pid_t daemon;	    /* of a private fabric */
};

/*
 * Starts the fabric if need be, becomes one of its users, and sets the environment that puts a
 * command on the host. It reports failure.
 */
int session_enter(struct session *session);

/* Stops a private fabric, once the programs that are still on it have had a moment to end. */
void session_leave(const struct session *session);
