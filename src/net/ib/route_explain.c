/* Why a route ends where it does. */
#include "net/ib/route.h"
#include "net/names.h"

#include <stdio.h>
#include <stdlib.h>

const struct port *lid_owner(u16 lid)
{
	for (u32 id = 1; id < fabric()->num_ports; id++)
		if (port_owns_lid(port_at(id), lid))
			return port_at(id);
	return NULL;
}

static const struct port *former_owner(u16 lid)
{
	for (u32 id = 1; lid && id < fabric()->num_ports; id++)
		if (port_at(id)->former_lid == lid)
			return port_at(id);
	return NULL;
}

/* Whether no cables join two ports, plugged in or not. Only switches pass packets on. */
static bool are_apart(const struct port *a, const struct port *b)
{
	u32 *queue = calloc(fabric()->num_nodes, sizeof(*queue) + sizeof(bool)), count = 0;
	bool *seen = (bool *)(queue + fabric()->num_nodes);
	const struct port *start = a->num ? port_at(a->peer) : a;
	bool apart = queue && start != b;

	if (apart && port_id(start) && port_node(start)->type == NODE_SWITCH) {
		queue[count++] = start->node;
		seen[start->node] = true;
	}
	for (u32 next = 0; apart && next < count; next++) {
		apart = b->num || b->node != queue[next];
		for_each_port(port, node_at(queue[next])) {
			const struct port *peer = port_at(port->peer);

			apart &= peer != b;
			if (port->peer && port_node(peer)->type == NODE_SWITCH &&
			    !seen[peer->node]) {
				seen[peer->node] = true;
				queue[count++] = peer->node;
			}
		}
	}
	free(queue);
	return apart;
}

/* A missing entry is seldom the cause: a subnet manager had a reason to leave it out. */
static bool explain_missing_entry(const struct route *route, char *text, size_t size)
{
	const struct port *owner = lid_owner(route->to.lid);
	const struct port *former = owner ? NULL : former_owner(route->to.lid);

	if (former)
		snprintf(text, size, "since the LID of %s has changed to %u",
			 port_name(former).text, former->lid);
	else if (!owner)
		snprintf(text, size,
			 "where the forwarding table has no entry for it: no port has it");
	else if (owner->state == PORT_DOWN)
		snprintf(text, size, "since the link of %s is down", port_name(owner).text);
	else if (are_apart(port_at(route->first), owner))
		snprintf(text, size, "since that LID is %s, which is on another subnet",
			 port_name(owner).text);
	else
		return false;
	return true;
}

char *route_describe_end(const struct route *route, char *text, size_t size)
{
	static const char *const reasons[] = {
		[ROUTE_ARRIVED] = "its destination",
		[ROUTE_PORT_DOWN] = "whose link is not active",
		[ROUTE_NO_ENTRY] = "where the forwarding table has no entry for it",
		[ROUTE_LOOP] = "after going round in a loop",
		[ROUTE_WRONG_PORT] = "which has another LID",
		[ROUTE_FILTERED_INBOUND] = "which does not admit the partition",
		[ROUTE_FILTERED_OUTBOUND] = "which does not admit the partition",
		[ROUTE_NOT_REQUESTER] = "which has that LID, but did not send the request",
	};
	const struct port *last = port_at(route->last);
	char why[192];

	if (route->end == ROUTE_NO_DATA_VL)
		snprintf(why, sizeof(why), "which maps SL %u to VL 15, and so discards its data",
			 route->sl);
	else if (route->end == ROUTE_PORT_DOWN && last->state == PORT_DOWN)
		snprintf(why, sizeof(why), "whose link is down");
	else if (route->end == ROUTE_WRONG_PORT && last->former_lid == route->to.lid)
		snprintf(why, sizeof(why), "whose LID has changed to %u", last->lid);
	else if (route->end != ROUTE_NO_ENTRY || !explain_missing_entry(route, why, sizeof(why)))
		snprintf(why, sizeof(why), "%s", reasons[route->end]);
	snprintf(text, size, "the route to LID %u ends at %s, %s", route->to.lid,
		 port_name(last).text, why);
	return text;
}
