/* What this process must do for itself once its device has died, or the daemon has. */
#pragma once

#include "ipc/message.h"

/* Fails every QP and region, and wakes all who wait on a device file. It may be called again. */
void loss_of_daemon(void);

/*
 * A command on a uverbs file has failed with EIO. With RDMAV_ALLOW_DISASSOC_DESTROY, libibverbs
 * takes that for success, and the program gets its memory back: we must have finished with it.
 */
void loss_of_device(const struct rpc_request *request);
/* A device file has been opened. */
void loss_note_open(void);

/* Makes a device file's pipe readable. */
void leave_token(int fd, struct fd_slot slot);
