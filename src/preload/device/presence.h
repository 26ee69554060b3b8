/*
 * The process's presence on the fabric. It attaches when it first uses a device file, and stays
 * attached. It has a helper thread only while it has a device file open, or a call under way.
 */
#pragma once

#include "preload/device/link.h"

/* These surround the use of a device file. The first returns link_attach()'s errors, or -EAGAIN. */
int presence_get(void);
void presence_put(void);
/* A device file has been closed. */
void presence_check(void);

/* link_exchange() between those two. */
long device_call(struct rpc *rpc);
