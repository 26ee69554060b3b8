#include "transport/responder/connection.h"

#include "ipc/report.h"
#include "net/counters.h"
#include "transport/migration.h"

#include <stdio.h>

static enum qp_type responder_type(enum ib_service service, enum qp_type *requester_type)
{
	switch (service) {
	case IB_SERVICE_XRC:
		*requester_type = QP_XRC_INI;
		return QP_XRC_TGT;
	case IB_SERVICE_DC:
		*requester_type = QP_DCI;
		return QP_DCT;
	case IB_SERVICE_UD:
		return *requester_type = QP_UD;
	default:
		return *requester_type = service == IB_SERVICE_UC ? QP_UC : QP_RC;
	}
}

struct name qp_name(const struct qp *qp)
{
	const struct node *node = node_at(qp->node);
	bool has_several = host_at(node->host)->num_adapters > 1;
	struct name name;

	snprintf(name.text, sizeof(name.text), "%.90s's qp %#x",
		 has_several ? node_name(node).text : host_of(qp->node), qp->number);
	return name;
}

static struct name addr_name(const struct responder *responder, const struct net_addr *addr)
{
	return link_layer_of(responder->port)->name(addr);
}

/* A QP of the request's number on another adapter, which is connected to its sender; or NULL. */
static const struct qp *find_intended(const struct responder *responder, const struct request *req)
{
	const struct link_layer *layer = link_layer_of(responder->port);

	for_each_node(node) {
		const struct qp *qp = qp_find(node_id(node), req->hdr.dest_qpn);

		if (qp && qp->node != responder->port->node && qp_is_receiving(qp) &&
		    qp->dest_qpn == req->hdr.source_qpn && qp->type != QP_UD &&
		    layer->is_from(req->net, port_at(qp->path.port), &qp->path.av))
			return qp;
	}
	return NULL;
}

static __cold struct verdict no_such_qp(struct responder *responder, const struct request *req)
{
	const struct qp *intended = find_intended(responder, req);
	struct name to = addr_name(responder, &req->net->dst);

	if (intended)
		return drop(responder->cause, link_layer_of(responder->port)->wrong_address_rule,
			    "%s is %s, but qp %#x is on %s", to.text,
			    port_name(responder->port).text, intended->number,
			    node_name(node_at(intended->node)).text);
	return drop(
		responder->cause, "no-such-qp",
		"%s (%s) has no qp %#x: it was destroyed, its process has ended, or it never existed",
		node_owner_name(port_node(responder->port)).text, to.text, req->hdr.dest_qpn);
}

/* The QP must exist on this adapter, offer the same service, and be ready to receive. */
static struct verdict check_qp(struct responder *responder, const struct request *req,
			       const struct qp *qp)
{
	enum qp_type requester_type;
	enum ibv_qp_state state;

	if (!qp || (qp->owner && !process_find_alive(qp->owner)))
		return no_such_qp(responder, req);
	if (qp->type != responder_type(req->hdr.service, &requester_type))
		return drop(responder->cause, "wrong-qp-type",
			    "%s is of type %s, which %s QPs cannot reach", qp_name(qp).text,
			    qp_type_name(qp->type), qp_type_name(requester_type));

	state = qp_state(qp);
	if (state == IBV_QPS_ERR)
		return drop(responder->cause, "peer-in-error", "%s is in ERR", qp_name(qp).text);
	if (state < IBV_QPS_RTR)
		return drop(responder->cause, "peer-not-ready",
			    "%s is still in %s, and takes nothing before RTR", qp_name(qp).text,
			    qp_state_name(state));
	return verdict_ok();
}

/* It must be bound to this port, and a GRH must name the port too. */
static struct verdict check_addr(struct responder *responder, const struct request *req,
				 const struct qp *qp)
{
	const struct port *port = responder->port;
	const struct net_addr *dst = &req->net->dst;

	if (qp->path.port != port_id(port))
		return drop(responder->cause, "wrong-port", "%s is on port %u, but %s is port %u",
			    qp_name(qp).text, port_at(qp->path.port)->num,
			    addr_name(responder, dst).text, port->num);
	if (req->net->has_grh && !link_layer_of(port)->is_multicast(dst) &&
	    link_layer_of(port)->find_destination(req->net, port, responder->cause) < 0)
		return VERDICT(VERDICT_DROP, 0);
	return verdict_ok();
}

static __cold void count_violation(const struct responder *responder, const struct request *req,
				   bool is_qkey)
{
	struct violation_report report = {
		.port = port_id(responder->port),
		.key = is_qkey ? req->hdr.qkey : req->hdr.pkey,
		.source_qpn = req->hdr.source_qpn,
		.dest_qpn = req->hdr.dest_qpn,
		.slid = req->net->src.lid,
		.dlid = req->net->dst.lid,
		.sl = req->net->sl,
		.is_qkey = is_qkey,
	};

	counter_add(responder->port, is_qkey ? COUNTER_QKEY_VIOLATIONS : COUNTER_PKEY_VIOLATIONS,
		    1);
	report_send(REPORT_VIOLATION, &report, sizeof(report));
}

/* Both ends must be in one partition, and one of them a full member. */
static struct verdict check_pkey(struct responder *responder, const struct request *req,
				 const struct qp *qp)
{
	u16 pkey = port_pkey(responder->port, qp->path.pkey_index);

	if (likely(ib_pkeys_match(req->hdr.pkey, pkey)))
		return verdict_ok();
	count_violation(responder, req, false);
	return drop(responder->cause, "pkey-mismatch", "the P_Key is %#06x, but %s has %#06x%s",
		    req->hdr.pkey, qp_name(qp).text, pkey,
		    pkey == req->hdr.pkey ? ": both are limited members" : "");
}

static struct verdict check_qkey(struct responder *responder, const struct request *req,
				 const struct qp *qp)
{
	if (likely(req->hdr.qkey == qp->qkey))
		return verdict_ok();
	count_violation(responder, req, true);
	return drop(responder->cause, "qkey-mismatch", "the Q_Key is %#x, but %s has %#x",
		    req->hdr.qkey, qp_name(qp).text, qp->qkey);
}

/* A connected QP listens only to the port that it is connected to. */
static struct verdict check_source(struct responder *responder, const struct request *req,
				   const struct qp *qp)
{
	const struct link_layer *layer = link_layer_of(responder->port);

	if (likely(layer->is_from(req->net, responder->port, &qp->path.av)))
		return verdict_ok();
	layer->explain_stranger(req->net, responder->port, &qp->path.av, qp_name(qp).text,
				responder->cause);
	return VERDICT(VERDICT_DROP, 0);
}

static struct verdict check_header(struct responder *responder, const struct request *req,
				   struct qp *qp)
{
	struct verdict verdict;

	if (unlikely(qp->migration != IBV_MIG_MIGRATED))
		migration_follow(qp, responder->port, req->net, req->hdr.migrated);
	verdict = check_addr(responder, req, qp);
	if (!failed(verdict))
		verdict = check_pkey(responder, req, qp);
	if (failed(verdict) || qp->type == QP_DCT)
		return verdict;
	return qp->type == QP_UD ? check_qkey(responder, req, qp) :
				   check_source(responder, req, qp);
}

/* An XRC target has no queues, and takes its PD and CQ from the SRQ. */
void connection_use_srq(struct connection *connection, struct srq *srq)
{
	struct qp *qp = connection->qp;

	connection->srq = srq;
	connection->rq = srq ? &srq->rq : &qp->rq;
	connection->pd = srq && qp->type == QP_XRC_TGT ? srq->pd : qp->pd;
	connection->cq = cq_find(qp_receive_cq(qp, srq));
	connection->arrival.user_index = qp_receive_user_index(qp, srq);
}

/* A connected responder answers by its own address vector and dest_qpn, whoever asked. */
static void describe(struct responder *responder, const struct request *req, struct qp *qp)
{
	static const struct spans nothing;
	struct connection *connection = responder->connection;
	bool is_connected = qp->type != QP_UD && qp->type != QP_DCT;
	u32 peer = is_connected ? qp->dest_qpn : req->hdr.source_qpn;

	connection->qp = qp;
	connection->owner = process_find(qp->owner);
	connection->state = &qp->responder;
	connection->mtu = ib_mtu_bytes(qp->type == QP_UD ? responder->port->mtu : qp->mtu);
	if (qp->type == QP_DCT)
		connection->mtu = min(connection->mtu, req->mtu);
	connection->arrival = (struct completion){
		.kind = COMPLETION_RECEIVE,
		.qpn = qp->number,
		.immediate = cpu_to_be32(qp->path.pkey_index),
		.source_qpn = peer,
		.slid = req->net->src.lid,
		/* On Ethernet a ConnectX tells the kind of header where the SL would be. */
		.sl = req->net->network ? req->net->network - NETWORK_ROCE_V1 : req->net->sl,
		.path_bits = link_layer_of(responder->port)->path_bits(req->net, responder->port),
		.has_grh = req->net->has_grh && !is_connected,
	};
	connection_use_srq(connection, qp->srq ? srq_find(qp->node, qp->srq) : NULL);
	if (!qp_is_reliable(qp))
		return;
	if (is_connected)
		link_layer_of(responder->port)
			->address(&connection->reply_net, responder->port, &qp->path.av);
	else
		connection->reply_net = net_header_of_reply(req->net);
	connection->ack = (struct response){ .net = &connection->reply_net,
					     .mtu = connection->mtu,
					     .payload = &nothing };
	connection->ack.hdr = (struct headers){
		.service = req->hdr.service,
		.operation = OPERATION_ACK,
		.first = true,
		.last = true,
		.migrated = load_relaxed(&qp->migration) == IBV_MIG_MIGRATED,
		.pkey = port_pkey(responder->port, qp->path.pkey_index),
		.dest_qpn = peer,
		.syndrome = IB_ACK_WITHOUT_CREDITS,
	};
}

static void open_dc(struct responder *responder, const struct request *req, const struct qp *dct)
{
	struct dc_connection *dc = responder->dc;

	if (!dc->is_open || dc->id != req->dc_connection || dc->node != dct->node ||
	    dc->qpn != dct->number) {
		responder_close_dc(responder->thread, dc);
		responder_reset(&dc->state, 0);
		responder_expect_psn(&dc->state, 0, req->dc_first_psn);
		dc->id = req->dc_connection;
		dc->node = dct->node;
		dc->qpn = dct->number;
		dc->is_open = true;
		counter_add(responder->port, COUNTER_RX_DCT_CONNECT, 1);
	}
	responder->connection->state = &dc->state;
	responder->sequence = dc->state.sequence;
}

struct verdict connection_check(struct responder *responder, const struct request *req)
{
	struct connection *connection = responder->connection;
	u64 epoch = load_acquire(&objects()->epoch);
	struct qp *qp = qp_find(responder->port->node, req->hdr.dest_qpn);
	struct verdict verdict;

	connection->epoch = 0;
	connection->times_checked++;
	/* Before the state: if the QP is reset after this, all that we then do to it fails. */
	if (qp) {
		responder->sequence = load_acquire(&qp->responder.sequence);
		connection->reset_generation = load_acquire(&qp->reset_generation);
		connection->attr_generation = load_acquire(&qp->attr_generation);
	}
	verdict = check_qp(responder, req, qp);
	if (failed(verdict) || !qp)
		return verdict;
	verdict = check_header(responder, req, qp);
	if (failed(verdict))
		return verdict;

	describe(responder, req, qp);
	if (qp->type == QP_DCT)
		open_dc(responder, req, qp);
	else if (qp->type != QP_UD && load_relaxed(&qp->migration) == IBV_MIG_MIGRATED)
		connection->epoch = epoch;
	return verdict;
}
