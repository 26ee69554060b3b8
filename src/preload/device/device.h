/* System calls on device files, carried out by the daemon. Each returns its result or -errno. */
#pragma once

#include "ipc/message.h"

#include <sys/stat.h>

/* @name is what follows "/dev/infiniband/". */
int device_open(const char *name, int flags);

long device_read(int fd, struct fd_slot slot, void *buffer, size_t size);
long device_write(int fd, struct fd_slot slot, const void *buffer, size_t size);
long device_ioctl(int fd, struct fd_slot slot, unsigned long request, void *argument);

/* Call it once the process's last descriptor of the file is closed. */
void device_closed(struct fd_slot slot);

/* Notices a uverbs descriptor that came through exec() or a socket. */
struct fd_slot device_identify(int fd, const struct stat *status);
