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
bool cma_address_is_localhost(const union cma_address *address);
bool cma_address_is_multicast(const union cma_address *address);
bool cma_address_is_link_local(const union cma_address *address);

/* The 16 bytes of an IPv6 address or a GID. An IPv4 address is the last 4, after zeros. */
struct ib_gid cma_address_bytes(const union cma_address *address);
/* Keeps the family and the port. */
void cma_address_set_bytes(union cma_address *address, const void *bytes);

/* An IP address, as net/ip.h keeps it. */
struct in6_addr cma_address_ip(const union cma_address *address);
/* Keeps the family and the port. A link-local address gets the scope of @netdev. */
void cma_address_set_ip(union cma_address *address, const struct in6_addr *ip,
			const struct netdev *netdev);

/*
 * The interface, of any host, that a program on @own means by an IP address; or NULL. The wildcard,
 * and an address of the machine that is not the fabric's, mean the first of @own.
 */
const struct netdev *cma_address_owner(const union cma_address *address, u32 own);
/* Whether two addresses of one host are the same to it, leaving ports aside. */
bool cma_address_same(const union cma_address *a, const union cma_address *b);

/* Without the port. */
struct name cma_address_name(const union cma_address *address);
struct name cma_gid_name(const struct ib_gid *gid);
