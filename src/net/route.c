#include "net/route.h"

#include "net/counters.h"

void route_count(const struct route *route, u64 packets, u64 bytes)
{
	static const enum counter losses[] = {
		[ROUTE_PORT_DOWN] = COUNTER_XMIT_DISCARDS,
		[ROUTE_NO_ENTRY] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_LOOP] = COUNTER_XMIT_DISCARDS,
		[ROUTE_WRONG_PORT] = COUNTER_RCV_ERRORS,
		[ROUTE_FILTERED_INBOUND] = COUNTER_RCV_CONSTRAINT_ERRORS,
		[ROUTE_FILTERED_OUTBOUND] = COUNTER_XMIT_CONSTRAINT_ERRORS,
		[ROUTE_NO_DATA_VL] = COUNTER_XMIT_DISCARDS,
		[ROUTE_NOT_REQUESTER] = COUNTER_RCV_ERRORS,
		[ROUTE_MIXED_FAMILIES] = COUNTER_XMIT_DISCARDS,
		[ROUTE_NO_SOURCE] = COUNTER_XMIT_DISCARDS,
		[ROUTE_OTHER_RAIL] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_RAIL_APART] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_V1_AT_ROUTER] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_LINK_LOCAL_AT_ROUTER] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
		[ROUTE_HOP_LIMIT] = COUNTER_RCV_SWITCH_RELAY_ERRORS,
	};

	for (u32 i = 0; i < route->hops; i++)
		counters_cross(port_at(route->out[i]), packets, bytes);
	if (route->end != ROUTE_ARRIVED)
		counter_add(port_at(route->last), losses[route->end], packets);
}

const char *route_rule(const struct route *route)
{
	switch (route->end) {
	case ROUTE_PORT_DOWN:
		return "link-down";
	case ROUTE_MIXED_FAMILIES:
		return "mixed-families";
	case ROUTE_NO_SOURCE:
		return "stale-gid";
	case ROUTE_OTHER_RAIL:
	case ROUTE_RAIL_APART:
		return "wrong-rail";
	case ROUTE_V1_AT_ROUTER:
	case ROUTE_LINK_LOCAL_AT_ROUTER:
		return "not-routable";
	case ROUTE_HOP_LIMIT:
		return "hop-limit";
	default:
		return "no-route";
	}
}
