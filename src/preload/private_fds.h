/*
 * Our own descriptors in the program's table. They keep out of its way: they are few, they sit at
 * high numbers, close() passes them by, and they move when dup2() asks for their number.
 */
#pragma once

#include "base/guarded_fd.h"

/* Takes over @fd, and passes an error in it through. Returns NULL on failure, with *@err set. */
struct guarded_fd *private_fd_keep(int fd, int *err);
/* Waits for its users. @guard may be NULL. */
void private_fd_close(struct guarded_fd *guard);

/*
 * A copy of a device file's descriptor, for a call that may sleep on it with the guard held; or
 * NULL. A byte is written to the pipe to wake the caller, who must then let go of the guard.
 */
struct guarded_fd *private_fd_hold(int fd);

/* Frees the number @fd for the program. Returns -errno if there is nowhere to move to. */
int private_fd_evict(int fd);

/* Whether the program can spare one more for a cache that has so many. */
bool private_fds_have_room(unsigned int cached);

void private_fds_before_fork(void);
void private_fds_after_fork(void);
/* For the child, in which no thread is left that was using one. */
void private_fds_close_all(void);
