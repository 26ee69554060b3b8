/*
 * A host's IP addresses. They belong to its one IPoIB interface, ib0, which is the first port of
 * mlx5_0. The IPv4 address is host_address(); the IPv6 one is link-local.
 */
#pragma once

#include "net/fabric.h"

#include <netinet/in.h>

#define IPOIB_NAME "ib0"
/* Far above a machine's own interfaces, yet within the 15 bits that Open MPI keeps. */
#define IPOIB_INDEX 0x6962
#define IPOIB_MTU 2044
#define IPOIB_TX_QUEUE 256
#define IPOIB_IPV4_PREFIX 16
#define IPOIB_IPV4_NETMASK 0xffff0000
#define IPOIB_IPV6_PREFIX 64

/* A link-layer address: a byte of flags, the number of the interface's QP, and its port's GID. */
struct ipoib_address {
	u8 bytes[20];
};

struct ipoib_address ipoib_hardware_address(u64 subnet_prefix, u64 port_guid);
/* The broadcast group of the default partition. */
struct ipoib_address ipoib_broadcast_address(void);
struct in6_addr ipoib_link_local(u64 port_guid);

static inline struct port *host_ipoib_port(u32 host)
{
	return node_port(host_adapter(host_at(host), 0), 1);
}

static inline struct in6_addr host_link_local(u32 host)
{
	return ipoib_link_local(host_ipoib_port(host)->guid);
}

/* These return a host's id, or -ENOENT. @address is in host byte order. */
int host_by_ipv4(u32 address);
/* Takes a link-local address, or an IPv4-mapped one. */
int host_by_ipv6(const struct in6_addr *address);
