/* A program's end of NETLINK_RDMA (ipc/netlink.h). Each function returns a result or -errno. */
#pragma once

#include "base/util.h"

#include <sys/socket.h>

int rdma_netlink_open(int type);
bool is_rdma_netlink(int fd);
int rdma_netlink_bind(int fd, const struct sockaddr *address, socklen_t length);

/* If a received message is the daemon's, its sender becomes the kernel. @from had @room bytes. */
void rdma_netlink_fix_sender(void *from, socklen_t room, socklen_t length);
