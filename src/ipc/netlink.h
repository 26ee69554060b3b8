/*
 * NETLINK_RDMA, which a pair of SOCK_SEQPACKET Unix sockets stands in for. The daemon has one end.
 *
 * Each end is bound to an abstract name as long as a struct sockaddr_nl. So the kernel keeps port
 * ids unique, and says in every answer that holds an address what kind of socket it is: no table
 * has to follow the descriptor through dup(), fork() and exec().
 */
#pragma once

#include "base/util.h"

#include <string.h>
#include <sys/socket.h>

#define NETLINK_PROGRAM_END "\0ibwnl"
#define NETLINK_KERNEL_END "\0ibwnk"

struct netlink_name {
	sa_family_t family;
	char end[sizeof(NETLINK_KERNEL_END) - 1];
	u32 port;
};

static inline bool netlink_name_is(const void *address, socklen_t length, const char *end)
{
	struct netlink_name name;

	if (length != sizeof(name))
		return false;
	memcpy(&name, address, sizeof(name));
	return name.family == AF_UNIX && !memcmp(name.end, end, sizeof(name.end));
}
