#include "net/eth/real.h"

#include "net/eth/gid_table.h"
#include "net/route.h"

static bool has_gid(const struct port *port, const struct ib_gid *gid)
{
	return roce_gid_find(port, gid, GID_TYPE_ROCE_V2, 0) >= 0;
}

/* This machine's port that has @gid, and @near before any other; or NULL. */
static const struct port *find_owner(const struct port *near, const struct ib_gid *gid)
{
	if (port_node(near)->host != NO_HOST && has_gid(near, gid))
		return near;
	for_each_netdev(netdev, 0)
		if (has_gid(port_at(netdev->port), gid))
			return port_at(netdev->port);
	return NULL;
}

static bool cross(struct route *route, const struct port *out)
{
	route->out[route->hops++] = port_id(out);
	return route_stop(route, port_at(out->peer), ROUTE_ARRIVED);
}

bool real_find_route(struct route *route, const struct port *from, const struct net_header *net)
{
	const struct port *to;

	/* An answer from another machine. */
	if (port_node(from)->host == NO_HOST)
		return cross(route, from);

	to = find_owner(from, &net->dst.gid);
	if (to == from)
		return route_stop(route, from, ROUTE_ARRIVED);
	if (from->state != PORT_ACTIVE)
		return route_stop(route, from, ROUTE_PORT_DOWN);
	cross(route, from);
	route->is_remote = !to || fabric()->options.hairpin;
	if (route->is_remote)
		return true;
	if (to->state != PORT_ACTIVE)
		return route_stop(route, to, ROUTE_PORT_DOWN);
	route->mtu = min(route->mtu, to->mtu);
	return cross(route, port_at(to->peer));
}
