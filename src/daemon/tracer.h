/* The daemon's side of ipc/tracer.h. */
#pragma once

#include "ipc/tracer.h"

/* Starts holding the threads of @pid. Returns the program's end of the socket, or -errno. */
int tracer_start(s32 pid, const struct hold_request *request);
