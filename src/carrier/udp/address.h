/* GIDs as socket addresses. The sockets serve both families. */
#pragma once

#include "net/eth/gid_table.h"
#include "wire/roce.h"

#include <sys/socket.h>

union udp_address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* Port 4791 of @gid. The socket's interface is the scope of a link-local one. Returns the size. */
static inline socklen_t udp_address_of(union udp_address *address, const struct ib_gid *gid)
{
	struct in6_addr ip = ip_of_gid(gid);

	if (ip_family(&ip) == AF_INET) {
		address->in = (struct sockaddr_in){ .sin_family = AF_INET,
						    .sin_port = htons(ROCE_V2_UDP_PORT),
						    .sin_addr = ip_to_v4(&ip) };
		return sizeof(address->in);
	}
	address->in6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					      .sin6_port = htons(ROCE_V2_UDP_PORT),
					      .sin6_addr = ip };
	return sizeof(address->in6);
}

static inline struct in6_addr udp_address_ip(const union udp_address *address)
{
	return address->any.sa_family == AF_INET ? ip_from_v4(address->in.sin_addr) :
						   address->in6.sin6_addr;
}

static inline struct ib_gid udp_address_gid(const union udp_address *address)
{
	struct in6_addr ip = udp_address_ip(address);

	return gid_of_ip(&ip);
}
