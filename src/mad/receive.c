/* What QP0 and QP1 do with a packet that has arrived. */
#include "debug/failure.h"
#include "mad/agent.h"
#include "mad/firmware.h"
#include "mad/packet.h"
#include "net/counters.h"
#include "net/link_layer.h"

DECLARE_TABLE(mad_firmware);

static void explain_violation(const struct mad_packet *packet, bool is_qkey)
{
	const struct datagram *datagram = &packet->datagram;
	const struct port *port = port_at(datagram->port);
	struct failure failure = {
		.kind = FAILURE_DROP,
		.host = port_node(packet->from ?: port)->host,
		.qpn = datagram->source_qpn,
	};

	if (failure.host == NO_HOST)
		return;
	if (is_qkey)
		cause_set(&failure.cause, "qkey-mismatch", "QP1 of %s takes Q_Key %#x, not %#x",
			  port_name(port).text, IB_QKEY_GSI, datagram->qkey);
	else
		cause_set(&failure.cause, "pkey-mismatch",
			  "no P_Key of %s admits 0x%04x, which a MAD from LID %u carried",
			  port_name(port).text, datagram->pkey, datagram->net.src.lid);
	failure_record(&failure, "MAD", "dropped");
}

static bool violate(const struct mad_packet *packet, bool is_qkey)
{
	const struct datagram *datagram = &packet->datagram;
	struct violation_report report = {
		.port = datagram->port,
		.key = is_qkey ? datagram->qkey : datagram->pkey,
		.source_qpn = datagram->source_qpn,
		.dest_qpn = datagram->dest_qpn,
		.slid = datagram->net.src.lid,
		.dlid = datagram->net.dst.lid,
		.sl = datagram->net.sl,
		.is_qkey = is_qkey,
	};

	counter_add(port_at(datagram->port),
		    is_qkey ? COUNTER_QKEY_VIOLATIONS : COUNTER_PKEY_VIOLATIONS, 1);
	report_send(REPORT_VIOLATION, &report, sizeof(report));
	explain_violation(packet, is_qkey);
	return false;
}

/* QP1 is a member of all its port's partitions. Notes how to reach the sender again. */
static bool admit_to_gsi(const struct mad_packet *packet, struct mad_message *message)
{
	const struct datagram *datagram = &packet->datagram;
	int index = port_match_pkey(message->port, datagram->pkey);
	struct mad_address *from = &message->from;
	struct cause unused;

	if (index < 0)
		return violate(packet, false);
	if (datagram->qkey != IB_QKEY_GSI)
		return violate(packet, true);
	from->pkey_index = index;
	from->qkey = IB_QKEY_GSI;
	if (!datagram->net.has_grh)
		return true;

	index = link_layer_of(message->port)
			->find_destination(&datagram->net, message->port, &unused);
	from->has_grh = true;
	from->gid = datagram->net.src.gid;
	from->gid_index = index;
	from->hop_limit = 0xff;
	from->traffic_class = datagram->net.traffic_class;
	from->flow_label = datagram->net.flow_label;
	return index >= 0;
}

static bool expects_get_resp(const struct umad_hdr *hdr)
{
	return hdr->method == UMAD_METHOD_GET || hdr->method == UMAD_METHOD_SET;
}

static void answer(const struct mad_message *request, union mad *response)
{
	response->hdr.method = UMAD_METHOD_GET_RESP;
	if (response->hdr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		response->hdr.status |= cpu_to_be16(UMAD_SMP_DIRECTION);
	packet_send(request->port, &request->from, response);
}

static bool firmware_takes(const struct mad_message *request, struct port *entry)
{
	for_each_registered(struct mad_firmware, firmware, mad_firmware) {
		enum mad_verdict verdict;
		union mad response;

		if (firmware->mgmt_class != request->mad->hdr.mgmt_class)
			continue;
		response = *request->mad;
		verdict = firmware->process(request, entry, &response);
		if (verdict == MAD_ANSWER)
			answer(request, &response);
		return verdict != MAD_PASS;
	}
	return false;
}

void agent_deliver(struct mad_agent *agent, const struct mad_message *message)
{
	bool is_response = mad_is_response(&message->mad->hdr);
	struct mad_send *send = is_response ? send_find(agent, message) : NULL;

	if (send)
		send_finish(send, 0, message);
	else if (agent->receive && (!is_response || (!agent->rmpp && mad_is_rmpp(message->mad))))
		agent->receive(agent, message);
}

static void dispatch(const struct mad_message *message, struct port *entry)
{
	const union mad *mad = message->mad;
	struct mad_agent *agent;

	if (expects_get_resp(&mad->hdr) && firmware_takes(message, entry))
		return;

	agent = agent_find(message->port, mad);
	if (agent && agent->rmpp && mad_is_rmpp(mad)) {
		transfer_take(agent, message);
	} else if (agent) {
		agent_deliver(agent, message);
	} else if (expects_get_resp(&mad->hdr)) {
		union mad response = *mad;

		response.hdr.status = cpu_to_be16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
		answer(message, &response);
	}
}

static bool is_valid(const struct umad_hdr *hdr, bool on_qp0)
{
	if (hdr->base_version != UMAD_BASE_VERSION || on_qp0 != mad_class_is_smp(hdr->mgmt_class))
		return false;
	return hdr->mgmt_class != UMAD_CLASS_CM || hdr->method == UMAD_METHOD_SEND ||
	       be16_to_cpu(hdr->attr_id) == UMAD_ATTR_CLASS_PORT_INFO;
}

void packet_receive(struct mad_packet *packet)
{
	const struct datagram *datagram = &packet->datagram;
	struct port *port = port_at(datagram->port);
	const union mad *mad = packet_mad(packet);
	bool on_qp0 = !datagram->dest_qpn;
	struct mad_message message = {
		.port = port,
		.from = {
			.lid = datagram->net.src.lid,
			.qpn = datagram->source_qpn,
			.sl = datagram->net.sl,
			.path_bits = datagram->net.dst.lid & (BIT(port->lmc) - 1),
		},
		.mad = mad,
		.length = sizeof(*mad),
	};

	if (!on_qp0 && !admit_to_gsi(packet, &message))
		return;
	if (is_valid(&mad->hdr, on_qp0))
		dispatch(&message, packet->entry);
}
