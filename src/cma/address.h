/* The socket addresses that rdma_cm takes, and what they stand for in the fabric. */
#pragma once

#include "net/names.h"
#include "net/netdev.h"

#include <infiniband/ib.h>
#include <netinet/in.h>

union cma_address {
	sa_family_t family;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
};

/* 0 for any other family. */
size_t cma_address_size(sa_family_t family);
/* Copies as much of @from, which has @room bytes, as its family uses. -EINVAL if it cannot. */
int cma_address_read(union cma_address *address, const void *from, size_t room);

u16 cma_address_port(const union cma_address *address);
void cma_address_set_port(union cma_address *address, u16 port);

bool cma_address_is_wildcard(const union cma_address *address);
/* The fabric's own part of 127.0.0.0/8 stands for an ordinary network, and is not loopback. */
bool cma_address_is_loopback(const union cma_address *address);
/* Either of those two: Linux ties neither to an adapter, and lets both listen everywhere. */
bool cma_address_is_any(const union cma_address *address);
/* 127.0.0.1 or ::1. */
bool cma_address_is_localhost(const union cma_address *address);
bool cma_address_is_multicast(const union cma_address *address);
bool cma_address_is_link_local(const union cma_address *address);

/* The 16 bytes of an IPv6 address or a GID. An IPv4 address is the last 4, after zeros. */
struct ib_gid cma_address_bytes(const union cma_address *address);
/* Keeps the family and the port. */
void cma_address_set_bytes(union cma_address *address, const void *bytes);

/* Keeps the family and the port. */
void cma_address_set_loopback(union cma_address *address);
/* Makes an IP address the one that @netdev would send to @dst from, if it has any. Keeps the port.
 */
void cma_address_set_netdev(union cma_address *address, const struct netdev *netdev,
			    const union cma_address *dst);

/* Whether two addresses are the same, leaving ports aside, but not a link-local one's scope. */
bool cma_address_same(const union cma_address *a, const union cma_address *b);

/* These four take IP addresses. */
struct in6_addr cma_address_ip(const union cma_address *address);
/* The interface, of any host, that has @address; or NULL. */
const struct netdev *cma_address_owner(const union cma_address *address);
/* The interface of @host that has the best route to it, or NULL. Only @bound, if that is given. */
const struct netdev *cma_address_route(const union cma_address *address, u32 host,
				       const struct netdev *bound);
/* Whether one of the machine's own interfaces has it. Every host has those too. */
bool cma_address_is_machines(const union cma_address *address);

/* Without the port. */
struct name cma_address_name(const union cma_address *address);
struct name cma_gid_name(const struct ib_gid *gid);
