/* Directed routes: an SMP names the port to leave by at each hop, and needs no forwarding table. */
#include "mad/packet.h"

static bool returning(const struct umad_smp *smp)
{
	return be16_to_cpu(smp->status) & UMAD_SMP_DIRECTION;
}

/* The hop pointer runs from 0 to one past the hop count, and back again. */
static u8 final_pointer(const struct umad_smp *smp)
{
	return returning(smp) ? 0 : smp->hop_cnt + 1;
}

bool directed_pending(const struct umad_smp *smp)
{
	return smp->hop_ptr == (returning(smp) ? smp->hop_cnt + 1 : 0);
}

u16 directed_first_lid(const struct umad_smp *smp)
{
	return be16_to_cpu(returning(smp) ? smp->dr_dlid : smp->dr_slid);
}

u16 directed_last_lid(const struct umad_smp *smp)
{
	return be16_to_cpu(returning(smp) ? smp->dr_slid : smp->dr_dlid);
}

/* The port to leave by after @hops cables. */
static u8 exit_number(const struct umad_smp *smp, unsigned int hops)
{
	return returning(smp) ? smp->return_path[smp->hop_cnt - hops] : smp->initial_path[hops + 1];
}

int directed_check(const struct port *port, const struct umad_smp *smp)
{
	if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS)
		return -EINVAL;
	if (!directed_pending(smp))
		return smp->hop_ptr == final_pointer(smp) ? 0 : -EINVAL;
	if (directed_first_lid(smp) != IB_LID_PERMISSIVE || port_node(port)->type == NODE_SWITCH)
		return 0;
	if (smp->hop_cnt)
		return exit_number(smp, 0) == port->num ? 0 : -EINVAL;
	return returning(smp) || directed_last_lid(smp) == IB_LID_PERMISSIVE ? 0 : -EINVAL;
}

bool directed_route(struct route *route, const struct port *from, struct umad_smp *smp)
{
	const struct port *at = from;
	const struct node *node = port_node(at);

	route->to = (struct net_addr){ .lid = IB_LID_PERMISSIVE };
	route->first = port_id(from);
	route->mtu = from->mtu;
	for (route->hops = 0; route->hops < smp->hop_cnt;) {
		u8 num = exit_number(smp, route->hops);
		const struct port *out;

		/* An adapter sends by the port that it was asked to, and forwards nothing. */
		if (node->type != NODE_SWITCH && (route->hops || num != at->num))
			return route_stop(route, at, ROUTE_WRONG_PORT);
		if (!num || num > node->num_ports)
			return route_stop(route, at, ROUTE_NO_ENTRY);
		out = node_port(node, num);
		if (!out->peer || out->state == PORT_DOWN)
			return route_stop(route, out, ROUTE_PORT_DOWN);

		route->out[route->hops++] = port_id(out);
		at = port_at(out->peer);
		node = port_node(at);
		if (!returning(smp))
			smp->return_path[route->hops] = at->num;
	}
	smp->hop_ptr = final_pointer(smp);
	return route_stop(route, node->type == NODE_SWITCH ? node_port(node, 0) : at,
			  ROUTE_ARRIVED);
}
