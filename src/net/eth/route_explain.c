/* Why a route on Ethernet ends where it does. */
#include "net/eth/forwarding.h"
#include "net/eth/gid_table.h"
#include "net/eth/neighbour.h"
#include "net/eth/route.h"

#include <stdio.h>

static void explain_no_entry(const struct route *route, const struct netdev *owner, char *text,
			     size_t size)
{
	const struct port *to = owner ? port_at(owner->port) : NULL;

	if (!to)
		snprintf(text, size, "since no interface that is up has that address");
	else if (to->state != PORT_ACTIVE)
		snprintf(text, size, "since the link of %s is down", port_name(to).text);
	else if (!eth_next_switch(to) ||
		 (eth_next_switch(to) != port_node(port_at(route->last)) &&
		  !eth_forward(port_node(port_at(route->last)), eth_next_switch(to), 0)))
		snprintf(text, size, "from where no live cables lead to %s%s", port_name(to).text,
			 route->end == ROUTE_RAIL_APART ? ", on another rail" : "");
	else
		snprintf(text, size,
			 "which does not know the frame's MAC, or routes no such subnet");
}

static void explain(const struct route *route, const struct netdev *owner, char *text, size_t size)
{
	static const char *const reasons[] = {
		[ROUTE_ARRIVED] = "its destination",
		[ROUTE_PORT_DOWN] = "whose link is down",
		[ROUTE_LOOP] = "after too many switches",
		[ROUTE_WRONG_PORT] = "which has another MAC",
		[ROUTE_NOT_REQUESTER] = "which has the frame's MAC, but did not send the request",
		[ROUTE_MIXED_FAMILIES] = "since the source GID is of the other IP family",
		[ROUTE_NO_SOURCE] = "where the source GID's entry is empty: its address has gone",
		[ROUTE_OTHER_RAIL] = "since that is on another rail, and so on another link",
		[ROUTE_V1_AT_ROUTER] = "the gateway to another rail, which RoCE v1 cannot cross",
		[ROUTE_LINK_LOCAL_AT_ROUTER] =
			"the gateway to another rail, which link-local addresses cannot cross",
		[ROUTE_HOP_LIMIT] = "the gateway to another rail, which needs a hop_limit above 1",
	};

	if (route->end == ROUTE_NO_ENTRY || route->end == ROUTE_RAIL_APART)
		explain_no_entry(route, owner, text, size);
	else
		snprintf(text, size, "%s", reasons[route->end]);
}

char *eth_describe_end(const struct route *route, char *text, size_t size)
{
	struct in6_addr ip = ip_of_gid(&route->to.gid);
	struct advice advice = { "" };
	char why[192];

	explain(route, netdev_with_address(&ip), why, sizeof(why));
	if (route->end == ROUTE_NO_SOURCE || route->end == ROUTE_RAIL_APART ||
	    route->end == ROUTE_V1_AT_ROUTER || route->end == ROUTE_LINK_LOCAL_AT_ROUTER)
		advice = roce_advise(port_at(route->first), &route->to.gid);
	snprintf(text, size, "the route to %s ends at %s, %s%s", ip_name(&ip).text,
		 port_name(port_at(route->last)).text, why, advice.text);
	return text;
}

/* Switches take any frame, so the narrowest is one of the two ends. */
void eth_explain_mtu(const struct route *route, u32 mtu, struct cause *cause)
{
	const struct port *first = port_at(route->first);
	const struct netdev *netdev =
		netdev_of_port(first->mtu == route->mtu ? first : port_at(route->last));

	cause_set(cause, "mtu-too-large",
		  "the path MTU is %u, but %s of %s has an MTU of %u, which leaves room for %u",
		  mtu, netdev->name, host_at(netdev->host)->name, netdev->mtu,
		  ib_mtu_bytes(route->mtu));
}
