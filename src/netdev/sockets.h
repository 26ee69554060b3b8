/* The sockets of lanes (carrier/udp/lane.h). Each is bound to one interface. These return -errno.
 */
#pragma once

#include "wire/ib.h"

/*
 * A socket on port 4791, of both families. The first of an interface must have the port to itself,
 * and then steers packets to the others, which join it in the order of their lanes.
 */
int socket_open_receiver(const char *interface, bool is_first, u8 salt);
/* What such a socket can hold, as the kernel counts. */
u32 socket_most_buffer_bytes(void);

/* A socket on any port, which takes no packets. */
int socket_open_sender(const char *interface, u16 *port);

int socket_set_membership(int fd, u32 ifindex, const struct ib_gid *group, bool is_member);
