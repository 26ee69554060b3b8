/* Carries packets from port to port. */
#include "mad/packet.h"

#include "carrier/gsi.h"
#include "debug/fault/fault.h"
#include "net/eth/neighbour.h"
#include "netdev/lanes.h"
#include "wire/roce.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

/* Packets delivered in one go. Then the daemon's other work gets a turn. */
#define BURST 4096

static struct mad_packet *queue, **queue_end = &queue;
static uv_idle_t idle;

static bool is_directed(const union mad *mad)
{
	return mad->hdr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

/* Every MAD that crosses a cable comes through here, once for each leg of its way. */
static void cross(struct mad_packet *packet, const struct route *route)
{
	if (unlikely(fabric_is_watched(WATCHED_CAPTURE)))
		packet_tap(packet, route);
	route_count(route, 1,
		    link_layer_of(packet->from)->overhead(&packet->datagram.net) + IB_DETH_BYTES +
			    IB_MAD_BYTES);
	if (route->end != ROUTE_ARRIVED)
		return;

	packet->datagram.port = route->last;
	if (route->hops)
		packet->entry = port_at(port_at(route->out[route->hops - 1])->peer);
	if (likely(!faults_exist()) || !packet_meets_fault(packet, route))
		packet_arrive(packet);
}

static void go_by_address(struct mad_packet *packet)
{
	const struct datagram *datagram = &packet->datagram;
	const struct port *from = packet->from;
	bool smp = !datagram->source_qpn;
	struct route route;

	/* Not even its own LID is in reach of an adapter's QP1 before the port is active. */
	if (!smp && from->num && from->state != PORT_ACTIVE)
		return;
	if (smp)
		route_find(&route, from, datagram->net.dst.lid, ROUTE_SMP);
	else
		link_layer_of(from)->find_route(&route, from, &datagram->net, datagram->pkey);
	cross(packet, &route);
}

static void go_directed(struct mad_packet *packet)
{
	struct route route;

	packet->datagram.net.src.lid = packet->datagram.net.dst.lid = IB_LID_PERMISSIVE;
	directed_route(&route, packet->from, &packet_mad(packet)->smp);
	cross(packet, &route);
}

/* Starts a directed SMP's next leg, if it has one. Only a switch passes one on. */
static bool go_on(struct mad_packet *packet)
{
	struct datagram *datagram = &packet->datagram;
	const struct umad_smp *smp = &packet_mad(packet)->smp;
	struct port *port = port_at(datagram->port);
	bool may_relay = !port->num || !smp->hop_cnt;

	if (directed_pending(smp)) {
		packet->from = port;
		if (may_relay)
			go_directed(packet);
		return true;
	}
	if (datagram->net.dst.lid != IB_LID_PERMISSIVE ||
	    directed_last_lid(smp) == IB_LID_PERMISSIVE)
		return false;

	packet->from = port;
	datagram->net.src.lid = port->lid;
	datagram->net.dst.lid = directed_last_lid(smp);
	if (may_relay)
		go_by_address(packet);
	return true;
}

void packet_arrive(struct mad_packet *packet)
{
	const struct datagram *datagram = &packet->datagram;

	/* On a real network, the one switch stands for the way out. */
	if (fabric()->options.netdev && port_node(port_at(datagram->port))->type != NODE_CA) {
		lanes_send_mad(packet->from->node, datagram);
		return;
	}
	/* QP0 exchanges packets with QP0 alone. */
	if (!datagram->source_qpn != !datagram->dest_qpn)
		return;
	if (!datagram->source_qpn && is_directed(packet_mad(packet)) && go_on(packet))
		return;
	if (datagram->dest_qpn <= IB_QPN_GSI)
		packet_receive(packet);
	else if (port_node(port_at(datagram->port))->type == NODE_CA)
		gsi_deliver(datagram);
}

static void depart(struct mad_packet *packet)
{
	const union mad *mad = packet_mad(packet);

	if (packet->datagram.source_qpn || !is_directed(mad) ||
	    directed_first_lid(&mad->smp) != IB_LID_PERMISSIVE) {
		go_by_address(packet);
		return;
	}
	packet->datagram.net.src.lid = packet->datagram.net.dst.lid = IB_LID_PERMISSIVE;
	packet->datagram.port = port_id(packet->from);
	if (directed_pending(&mad->smp))
		go_directed(packet);
	else
		packet_receive(packet);
}

void mad_flush(void)
{
	for (unsigned int i = 0; i < BURST && queue; i++) {
		struct mad_packet *packet = queue;

		queue = packet->next;
		if (!queue)
			queue_end = &queue;
		depart(packet);
		free(packet);
	}
	if (!queue && idle.loop)
		uv_idle_stop(&idle);
}

static void flush_when_idle(uv_idle_t *handle)
{
	mad_flush();
}

int mad_net_header(struct net_header *net, const struct port *port, const struct mad_address *to,
		   struct cause *why)
{
	struct path av = {
		.dgid = to->gid,
		.flow_label = to->flow_label & IB_FLOW_LABEL_MASK,
		.dlid = to->lid,
		.udp_sport = roce_udp_sport(to->flow_label & IB_FLOW_LABEL_MASK),
		.sl = to->sl & 15,
		.path_bits = to->path_bits,
		.sgid_index = to->gid_index,
		.hop_limit = to->hop_limit,
		.traffic_class = to->traffic_class,
		.is_global = to->has_grh,
	};
	int err = port_is_ethernet(port) ? roce_resolve(port, &av, true, why) : 0;

	link_layer_of(port)->address(net, port, &av);
	return err;
}

int packet_check(const struct port *port, const struct mad_address *to, const union mad *mad)
{
	struct net_header net;
	struct cause unused;

	if (port_is_ethernet(port))
		return mad_class_is_smp(mad->hdr.mgmt_class) ?
			       -EINVAL :
			       mad_net_header(&net, port, to, &unused);
	if (to->has_grh &&
	    (to->gid_index >= port->gid_table_len || !port_gid_entry(port, to->gid_index).valid))
		return -EINVAL;
	return is_directed(mad) ? directed_check(port, &mad->smp) : 0;
}

static void address(struct datagram *datagram, const struct port *port,
		    const struct mad_address *to, u8 mgmt_class)
{
	bool is_smp = to->source == MAD_FROM_CLASS_QP && mad_class_is_smp(mgmt_class);
	struct cause unused;

	*datagram = (struct datagram){ .pkey = IB_PKEY_DEFAULT };
	mad_net_header(&datagram->net, port, to, &unused);
	if (!is_smp)
		datagram->dest_qpn = to->qpn & IB_QPN_MASK;
	if (is_smp || to->source == MAD_FROM_QP0) {
		datagram->net.has_grh = false;
		return;
	}
	datagram->source_qpn = IB_QPN_GSI;
	datagram->qkey = to->qkey && !(to->qkey & IB_QKEY_CONTROLLED) ? to->qkey : IB_QKEY_GSI;
	datagram->pkey = to->pkey_index < PORT_PKEYS ? port_pkey(port, to->pkey_index) : 0;
}

void packet_send(struct port *port, const struct mad_address *to, const union mad *mad)
{
	struct mad_packet *packet = malloc(sizeof(*packet));

	if (!packet)
		return;
	packet->from = packet->entry = port;
	address(&packet->datagram, port, to, mad->hdr.mgmt_class);
	memcpy(packet->datagram.mad, mad, sizeof(*mad));
	packet->next = NULL;
	*queue_end = packet;
	queue_end = &packet->next;

	if (!idle.loop)
		uv_idle_init(uv_default_loop(), &idle);
	uv_idle_start(&idle, flush_when_idle);
}

/* For a MAD from another machine. Returns whether a fault has taken it. */
static bool meets_watchers(struct mad_packet *packet)
{
	struct route route;

	packet->from = port_at(packet->entry->peer);
	link_layer_of(packet->from)
		->find_route(&route, packet->from, &packet->datagram.net, packet->datagram.pkey);
	if (fabric_is_watched(WATCHED_CAPTURE))
		packet_tap(packet, &route);
	return faults_exist() && packet_meets_fault(packet, &route);
}

/* A program's UD QP has sent QP1 a datagram, and has already followed its route; or a socket has
 * got one. */
static void take_datagram(const void *report)
{
	struct mad_packet packet = { .datagram = *(const struct datagram *)report };
	const struct datagram *datagram = &packet.datagram;

	if (!datagram->port || datagram->port >= fabric()->num_ports ||
	    datagram->dest_qpn != IB_QPN_GSI || !datagram->source_qpn ||
	    (datagram->source_qpn == IB_QPN_GSI && !fabric()->options.netdev))
		return;
	packet.entry = port_at(datagram->port);
	if (datagram->source_qpn != IB_QPN_GSI || !meets_watchers(&packet))
		packet_receive(&packet);
}
ON_REPORT(REPORT_DATAGRAM, take_datagram);
