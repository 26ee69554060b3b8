#include "transport/requester/route_cache.h"

static void build_grh(struct request *req)
{
	const struct path *av = req->av;
	u32 headers = IB_BTH_BYTES + IB_DETH_BYTES + (req->wr->has_immediate ? IB_IMMDT_BYTES : 0);

	req->grh = (struct ib_grh){
		.version_class_flow = cpu_to_be32(IB_GRH_VERSION << 28 | av->traffic_class << 20 |
						  av->flow_label),
		.payload_length =
			cpu_to_be16(headers + align_up(req->local.length, 4) + IB_ICRC_BYTES),
		.next_header = IB_GRH_NEXT_HEADER,
		.hop_limit = av->hop_limit,
		.sgid = port_gid(req->from, av->sgid_index % PORT_GUIDS),
		.dgid = av->dgid,
	};
}

void way_address(struct request *req, u16 pkey)
{
	req->pkey = pkey;
	req->slid = req->from->lid | (req->av->path_bits & (BIT(req->from->lmc) - 1));
	if (req->av->is_global)
		build_grh(req);
}

static bool is_current(const struct way *way, const struct request *req)
{
	return way_is_current(way, req->qp) && way->dlid == req->av->dlid &&
	       way->path_bits == req->av->path_bits;
}

/* What was sent so far went the old way, so it is counted first. */
static __noinline bool find_again(struct way *way, struct request *req)
{
	struct qp *qp = req->qp;
	struct pending_counters *pending = &qp->pending;

	if (!lock_try(req->thread, &pending->lock, RANK_COUNTERS))
		return false;
	pending_counters_fold(pending);
	way->express.epoch = 0;

	way->generation = load_acquire(&fabric()->generation);
	way->attr_generation = load_acquire(&qp->attr_generation);
	way->dlid = req->av->dlid;
	way->path_bits = req->av->path_bits;
	req->from = port_at(qp->path.port);
	way->pkey = port_pkey(req->from, qp->path.pkey_index);
	way_address(req, way->pkey);
	if (route_find(&pending->out, req->from, way->dlid, way->pkey) &&
	    type_is_reliable(qp->type))
		route_find(&pending->back, port_at(pending->out.last), req->slid, way->pkey);

	lock_release(&pending->lock);
	return true;
}

static __cold struct verdict lost(struct request *req, const struct route *route, const char *what)
{
	char text[sizeof(req->cause->detail)];

	return silence(req, route->end == ROUTE_PORT_DOWN ? "link-down" : "no-route", "%s%s", what,
		       route_describe_end(route, text, sizeof(text)));
}

struct verdict way_out(struct way *way, struct request *req)
{
	const struct route *route = &req->qp->pending.out;
	u64 packet = min(req->local.length, ib_mtu_bytes(req->mtu));

	if (unlikely(!is_current(way, req)) && !find_again(way, req))
		return VERDICT(VERDICT_BUSY, 0);
	way_address(req, way->pkey);
	req->to = port_at(route->last);

	if (unlikely(route->end != ROUTE_ARRIVED))
		return lost(req, route, "");
	if (unlikely(packet > ib_mtu_bytes(route->mtu)))
		return silence(
			req, "mtu-too-large",
			"the path MTU is %u, but a link on the route to LID %u carries only %u",
			ib_mtu_bytes(req->mtu), route->dlid, ib_mtu_bytes(route->mtu));
	return verdict_ok();
}

/* A connected responder answers the QP that it was connected to, whoever asked. */
struct verdict way_back(struct request *req, const struct target *target)
{
	const struct qp *responder = target->qp;

	if (unlikely(req->qp->pending.back.end != ROUTE_ARRIVED))
		return lost(req, &req->qp->pending.back,
			    "the request arrives, but the answer does not: ");
	if (unlikely(responder->dest_qpn != req->source_qpn) && responder->type != QP_DCT)
		return silence(req, "wrong-qpn",
			       "%s's qp %#x is connected to qp %#x, and sends its answers there",
			       host_of(responder->node), responder->number, responder->dest_qpn);
	return verdict_ok();
}

static u64 packet_bytes(const struct request *req, u32 packets, u64 payload)
{
	return (u64)packets * (IB_PACKET_OVERHEAD + (req->av->is_global ? IB_GRH_BYTES : 0)) +
	       align_up(payload, 4);
}

u64 way_request_bytes(const struct request *req)
{
	const struct wqe *wr = req->wr;
	u32 headers = wr->has_immediate || wr->has_invalidate ? IB_IMMDT_BYTES : 0;

	if (wqe_is_rd_atomic(wr))
		return packet_bytes(req, 1,
				    wqe_is_atomic(wr) ? IB_ATOMIC_ETH_BYTES : IB_RETH_BYTES);
	if (wr->opcode == WQE_WRITE)
		headers += IB_RETH_BYTES;
	if (req->type == QP_UD)
		headers += IB_DETH_BYTES;
	return packet_bytes(req, req->packets, headers + req->local.length);
}

void way_count(const struct request *req, struct verdict answer)
{
	const struct wqe *wr = req->wr;
	struct pending_counters *pending = &req->qp->pending;
	bool returns_data = !failed(answer) && wqe_is_rd_atomic(wr);
	u32 packets = returns_data ? req->packets : 1;

	pending_add(pending, PENDING_OUT_PACKETS, wqe_is_rd_atomic(wr) ? 1 : req->packets);
	pending_add(pending, PENDING_OUT_BYTES, way_request_bytes(req));
	if (!failed(answer) && wr->opcode != WQE_SEND)
		pending_add(pending,
			    wr->opcode == WQE_WRITE ? PENDING_WRITES :
			    wr->opcode == WQE_READ  ? PENDING_READS :
						      PENDING_ATOMICS,
			    1);
	if (answer.kind == VERDICT_DROP || !type_is_reliable(req->type))
		return;

	/* The first and the last packet of an answer have an AETH. */
	pending_add(pending, PENDING_BACK_PACKETS, packets);
	pending_add(pending, PENDING_BACK_BYTES,
		    packet_bytes(req, packets,
				 min(packets, 2) * IB_AETH_BYTES +
					 (returns_data ? req->local.length : 0)));
}
