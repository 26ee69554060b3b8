/*
 * Routes on Ethernet.
 *
 * A rail, and each VLAN on it, is one link however many switches it spans: a frame goes to the port
 * that has its MAC. Every switch is also the gateway of every rail, and routes the addresses of
 * net/ip_plan.h between them.
 */
#pragma once

#include "base/cause.h"
#include "net/route.h"

extern const u8 eth_gateway_mac[ETH_MAC_BYTES];

/* These four are the link layer's (net/link_layer.h). */
bool eth_find_route(struct route *route, const struct port *from, const struct net_header *net,
		    u16 pkey);
void eth_multicast(const struct port *from, const struct net_header *net, u16 pkey, u64 bytes,
		   void (*arrive)(const struct port *port, void *arg), void *arg);
char *eth_describe_end(const struct route *route, char *text, size_t size);
void eth_explain_mtu(const struct route *route, u32 mtu, struct cause *cause);

/* The way of a frame for the MAC of @to, such as a neighbour's answer takes. */
bool eth_find_link(struct route *route, const struct port *from, const struct port *to);
/* The way of one RoCE v2 flow between two ports' first addresses. Others may take other paths. */
bool eth_find_sample_route(struct route *route, const struct port *from, const struct port *to);
