/* The part of a call that only the caller can do (ipc/message.h). */
#pragma once

#include "preload/device/link.h"

/* Returns 0, or the -errno with which the call fails after all. */
int effects_apply(struct rpc *rpc);

/* Makes the reply's descriptor one of the program's device files. Returns it, or -errno. */
int effects_install_fd(struct rpc *rpc, int flags);
