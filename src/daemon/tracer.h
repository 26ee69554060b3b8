/* The daemon's side of ipc/tracer.h. */
#pragma once

#include "ipc/tracer.h"

struct client;

/*
 * Starts holding the threads of @client. Returns the program's end of the socket, or -errno: -EXDEV
 * if the daemon cannot see them from its PID namespace.
 */
int tracer_start(const struct client *client, const struct hold_request *request);
