/*
 * RDMA netlink: the queries of Linux's nldev.c, by which libibverbs finds devices and iproute2's
 * `rdma` shows them. Nothing can be changed through it.
 */
#pragma once

#include "base/list.h"
#include "net/fabric.h"

/* Who asks. */
struct nldev_peer {
	u32 host;
	s32 pid;
	u32 port_id; /* of its socket */
};

/* Linux's NLMSG_GOODSIZE, which every reader has room for. */
#define NLDEV_DATAGRAM_BYTES 3776

/* One message. */
struct nldev_datagram {
	struct list link;
	u32 size;
	u8 bytes[NLDEV_DATAGRAM_BYTES];
};

/* Answers the requests in a datagram, which has the alignment of a u32. The caller frees @replies.
 */
void nldev_receive(const struct nldev_peer *peer, const void *data, size_t size,
		   struct list *replies);

/* Serves a socket (ipc/netlink.h) until it is closed. Takes over @fd if it returns 0. */
int nldev_accept(u32 host, s32 pid, int fd);
