/* The program's side of ipc/umad.h. Each returns the system call's result or -errno. */
#pragma once

#include "ipc/message.h"

bool umad_fits_record(size_t size);
/* For a buffer that fits one. */
long umad_device_read(int fd, struct fd_slot slot, void *buffer, size_t size);

long umad_device_write(int fd, struct fd_slot slot, const void *buffer, size_t size);
/* Call it for any ioctl, which may take an agent away. */
void umad_forget_agents(void);
