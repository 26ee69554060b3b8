/*
 * The addresses that interfaces start with.
 *
 * A rail is the Nth port of every host, and is one subnet. The rails share the fabric's /16
 * equally, and a host has the same number on each: with two rails, host2 is 127.1.0.2/17 and
 * 127.1.128.2/17. Ethernet adds fd1b:1:0:RAIL::2/64.
 */
#pragma once

#include "net/fabric.h"
#include "net/ip.h"

/* For the daemon, once the hosts have their adapters. */
void ip_plan_make(void);

/* False for IPv4 if the hosts are so many that the fabric's /16 has no room for this rail. */
bool ip_plan_address(struct ip_prefix *address, int family, u32 host, u32 rail);

/* What an address on @rail has for its routed_length: 0 unless it is of that rail's subnet. */
u8 ip_plan_routed_length(const struct ip_prefix *address, u32 rail);
/* The gateway of such an address. It needs no arena. */
struct in6_addr ip_plan_gateway(const struct ip_prefix *address);

/* The host that @ip was planned for, if there is such a host; or NO_HOST. It needs no arena. */
u32 ip_plan_host(const struct ip_plan *plan, const struct in6_addr *ip);
