/*
 * The rdma_cm layer's I/O: each adapter's connection manager on the MAD layer, and the SA client.
 */
#include "base/registry.h"
#include "cm/cm.h"
#include "cma/private.h"
#include "netdev/lanes.h"

#include <infiniband/umad_sa.h>
#include <stdlib.h>
#include <string.h>

#define SA_RETRIES 10

static struct cm *managers; /* by node */

static void receive(struct mad_agent *agent, const struct mad_message *message)
{
	const struct mad_address *from = &message->from;
	struct cm_peer peer = {
		.port = port_id(message->port),
		.lid = from->lid,
		.pkey_index = from->pkey_index,
		.sl = from->sl,
		.path_bits = from->path_bits,
	};
	const struct umad_packet *mad = (const void *)message->mad;

	if (port_is_ethernet(message->port)) {
		peer.has_grh = true;
		peer.gid = from->gid;
		peer.gid_index = from->gid_index;
		peer.traffic_class = from->traffic_class;
		peer.flow_label = from->flow_label;
	}
	if (!cma_hold_if_early(&peer, mad))
		cm_receive(cma_cm_of(port_node(message->port)), &peer, mad);
}

static struct mad_agent cm_agent = {
	.mgmt_class = UMAD_CLASS_CM,
	.class_version = CM_CLASS_VERSION,
	.methods = { MAD_METHOD(UMAD_METHOD_SEND) },
	.receive = receive,
};

static struct mad_agent sa_client = {
	.mgmt_class = UMAD_CLASS_SUBN_ADM,
	.class_version = UMAD_SA_CLASS_VERSION,
	.rmpp = true,
};

struct mad_address cma_mad_address(const struct cm_peer *peer)
{
	return (struct mad_address){
		.gid = peer->gid,
		.qpn = IB_QPN_GSI,
		.qkey = IB_QKEY_GSI,
		.flow_label = peer->flow_label,
		.lid = peer->lid,
		.pkey_index = peer->pkey_index,
		.sl = peer->sl,
		.path_bits = peer->path_bits,
		.has_grh = peer->has_grh,
		.gid_index = peer->gid_index,
		.traffic_class = peer->traffic_class,
	};
}

static void transmit(struct cm *cm, const struct cm_peer *peer, const struct umad_packet *mad)
{
	const struct mad_address to = cma_mad_address(peer);

	/* A MAD that cannot be sent is one more that is lost. */
	mad_post(&cm_agent, port_at(peer->port), &to, mad, sizeof(*mad), NULL);
}

static void expire(uv_timer_t *timer)
{
	cm_expire(container_of(timer, struct cma_id, timer)->conn);
}

static void wake_after(struct cm_conn *conn, u64 ms)
{
	struct cma_id *id = conn->owner;

	if (ms)
		uv_timer_start(&id->timer, expire, ms, 0);
	else
		uv_timer_stop(&id->timer);
}

struct cm *cma_cm_of(const struct node *adapter)
{
	static const struct cm_ops ops = { transmit, wake_after, cma_on_request, cma_on_event };
	struct cm *cm = &managers[node_id(adapter)];

	if (!cm->ops)
		cm_init(cm, &ops, adapter->guid,
			fabric()->options.netdev ? lanes_random() : fabric()->options.seed);
	return cm;
}

int cma_check_sa(const struct port *port, struct cause *why)
{
	if (port->sm_lid)
		return 0;
	return cma_refuse(why, -EAGAIN, "no-sa",
			  "%s knows of no SA yet: is a subnet manager running?",
			  port_name(port).text);
}

int cma_ask_sa(struct port *port, const struct cma_sa_question *question,
	       struct mad_request *request)
{
	const struct mad_address to = mad_address_of_sa(port);
	u32 retries = min(question->timeout_ms, SA_RETRIES);
	struct umad_sa_packet packet = {
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION,
			     .method = question->method,
			     .tid = mad_new_tid(&sa_client),
			     .attr_id = cpu_to_be16(question->attribute) },
		.comp_mask = cpu_to_be64(question->components),
	};

	memcpy(packet.data, question->record, question->size);
	request->timeout_ms = question->timeout_ms / retries;
	request->retries = retries;
	return mad_post(&sa_client, port, &to, &packet, sizeof(packet), request);
}

static const char *sa_status_name(u16 status)
{
	switch (status >> 8) {
	case UMAD_SA_STATUS_NO_RESOURCES:
		return "no resources";
	case UMAD_SA_STATUS_REQ_INVALID:
		return "invalid request";
	case UMAD_SA_STATUS_NO_RECORDS:
		return "no records";
	case UMAD_SA_STATUS_INVALID_GID:
		return "invalid GID";
	case UMAD_SA_STATUS_INSUF_COMPS:
		return "insufficient components";
	default:
		return "refused";
	}
}

int cma_sa_status(const struct port *port, const char *subject, int err,
		  const struct mad_message *response, struct cause *why)
{
	const struct mad_address sa = mad_address_of_sa(port);
	u16 status = err ? 0 : be16_to_cpu(response->mad->hdr.status);

	if (status)
		return cma_refuse(why, -EINVAL, "sa-refused",
				  "asked for %s, the SA answered with status %#06x: %s", subject,
				  status, sa_status_name(status));
	if (!err)
		return 0;
	if (err == -ENOMEM)
		return cma_refuse(why, err, "no-memory", "the fabric is out of memory");
	if (port->state != PORT_ACTIVE)
		cause_set(why, "port-down", "the SA cannot be asked for %s: %s is %s", subject,
			  port_name(port).text, port_state_name(port->state));
	else if (cma_check_route(port, &sa, why))
		cause_set(
			why, "no-sa",
			"asked for %s, the SA at LID %u did not answer: is a subnet manager running?",
			subject, port->sm_lid);
	return -ETIMEDOUT;
}

static int cma_start(void)
{
	managers = calloc(fabric()->num_nodes, sizeof(*managers));
	if (!managers)
		return -ENOMEM;
	return mad_register(&cm_agent) ?: mad_register(&sa_client);
}
AT_STARTUP(STARTUP_AGENTS, cma_start);
