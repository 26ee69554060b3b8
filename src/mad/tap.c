/* Shows MADs to the captures that are running. */
#include "carrier/gsi.h"
#include "debug/capture/capture.h"
#include "mad/packet.h"

static enum capture_kind kind_of(u8 mgmt_class)
{
	switch (mgmt_class) {
	case UMAD_CLASS_SUBN_ADM:
		return CAPTURE_SA;
	case UMAD_CLASS_CM:
		return CAPTURE_CM;
	case UMAD_CLASS_PERF_MGMT:
		return CAPTURE_PERF;
	default:
		return mad_class_is_smp(mgmt_class) ? CAPTURE_SMP : CAPTURE_OTHER_MAD;
	}
}

/* A directed leg has been followed to its end. This is its hop pointer on the last cable. */
static u8 hop_pointer(const struct umad_smp *smp, const struct route *route)
{
	return be16_to_cpu(smp->status) & UMAD_SMP_DIRECTION ? smp->hop_cnt + 1 - route->hops :
							       route->hops;
}

void packet_tap(const struct mad_packet *packet, const struct route *route)
{
	static u32 psn;
	const struct datagram *datagram = &packet->datagram;
	struct net_header net = datagram->net;
	struct headers hdr = gsi_headers(datagram);
	u32 to = route->end == ROUTE_ARRIVED ? port_node(port_at(route->last))->host : NO_HOST;
	struct audience audience;
	struct wire_packet wire;
	union mad mad;

	memcpy(&mad, datagram->mad, sizeof(mad));
	if (!capture_find_audience(&audience, kind_of(mad.hdr.mgmt_class),
				   port_node(packet->from)->host, to))
		return;
	if (mad.hdr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	    datagram->net.dst.lid == IB_LID_PERMISSIVE)
		mad.smp.hop_ptr = hop_pointer(&mad.smp, route);

	net.vl = datagram->source_qpn ? 0 : IB_VL_MANAGEMENT;
	hdr.psn = psn++;
	wire_begin(&wire, &net, &hdr);
	wire_add(&wire, &mad, sizeof(mad));
	wire_end(&wire);
	capture_post(&audience, &wire, false);
}
