#include "debug/capture/tap.h"

#include "debug/capture/capture.h"
#include "mem/access.h"

/* A packet's place in its message. */
enum position {
	MIDDLE = 0,
	FIRST = BIT(0),
	LAST = BIT(1),
	ONLY = FIRST | LAST,
};

/* DC's own headers are not public. What it carries is RC's, and is shown as that. */
static const struct service {
	u8 opcode;
	u8 kind;
} services[QP_TYPES] = {
	[QP_RC] = { IB_SERVICE_RC, CAPTURE_RC },  [QP_UC] = { IB_SERVICE_UC, CAPTURE_UC },
	[QP_UD] = { IB_SERVICE_UD, CAPTURE_UD },  [QP_XRC_INI] = { IB_SERVICE_XRC, CAPTURE_XRC },
	[QP_DCI] = { IB_SERVICE_RC, CAPTURE_DC },
};

/* The packets of one direction. */
struct stream {
	const struct request *req;
	struct audience audience;
	struct wire_address address;
	struct ib_grh grh;
	u8 flags;
	struct wire_packet packet;
};

static u32 host_at_port(const struct port *port)
{
	return port_node(port)->host;
}

static u8 migration_flag(const struct qp *qp)
{
	return qp->migration == IBV_MIG_MIGRATED ? IB_BTH_MIGRATED : 0;
}

/* Returns whether any capture wants it. */
static bool open_stream(struct stream *stream, const struct request *req, u32 far_host)
{
	stream->req = req;
	stream->flags = migration_flag(req->qp);
	stream->address = (struct wire_address){
		.grh = req->av->is_global ? &req->grh : NULL,
		.dest_qpn = req->dest_qpn,
		.slid = req->slid,
		.dlid = req->av->dlid,
		.pkey = req->pkey,
		.sl = req->av->sl,
	};
	return capture_find_audience(&stream->audience, services[req->type].kind,
				     host_at_port(req->from), far_host);
}

/* A connected responder answers the QP that it was connected to, whoever asked. */
static void turn_round(struct stream *stream, const struct qp *responder)
{
	const struct request *req = stream->req;
	struct wire_address *address = &stream->address;

	stream->flags = migration_flag(responder);
	address->dest_qpn = responder->type == QP_DCT ? req->source_qpn : responder->dest_qpn;
	address->slid = req->av->dlid;
	address->dlid = req->slid;
	address->pkey = port_pkey(req->to, responder->path.pkey_index);
	if (!address->grh)
		return;
	stream->grh = grh_of_reply(req);
	address->grh = &stream->grh;
}

/* @index counts from the request's first PSN. */
static void begin(struct stream *stream, enum ib_operation operation, u32 index, bool wants_ack,
		  bool solicited)
{
	const struct request *req = stream->req;

	wire_begin(&stream->packet, &stream->address, services[req->type].opcode | operation,
		   stream->flags | (solicited ? IB_BTH_SOLICITED : 0),
		   ib_psn_add(req->psn, index) | (wants_ack ? IB_BTH_ACK_REQUEST : 0));
}

static void emit(struct stream *stream)
{
	capture_post(&stream->audience, &stream->packet, true);
}

static enum position position_of(const struct request *req, u32 index)
{
	return (index ? 0 : FIRST) | (index + 1 < req->packets ? 0 : LAST);
}

static int read_span(struct thread_slot *thread, struct span span, void *to)
{
	if (span.space == SPACE_TRUSTED)
		memcpy(to, u64_to_ptr(span.address), span.length);
	else if (span.space == SPACE_NULL)
		memset(to, 0, span.length);
	else
		return memory_access(thread, span.space, span.address, to, span.length, INWARD);
	return 0;
}

/* Adds a packet's share of the requester's buffer. It fails where the request itself will. */
static int add_payload(struct stream *stream, u32 index)
{
	const struct request *req = stream->req;
	u64 mtu = ib_mtu_bytes(req->mtu);
	struct spans share;
	int err = 0;

	spans_slice(&share, &req->local, index * mtu, mtu);
	for (const struct span *span = share.span; !err && span < share.span + share.count; span++)
		err = read_span(req->thread, *span, wire_extend(&stream->packet, span->length));
	return err;
}

/* Writes are numbered as sends are, and an opcode with immediate data follows the one without. */
static enum ib_operation operation_of(const struct wqe *wr, enum position position)
{
	static const u8 sends[] = { [FIRST] = IB_SEND_FIRST,
				    [MIDDLE] = IB_SEND_MIDDLE,
				    [LAST] = IB_SEND_LAST,
				    [ONLY] = IB_SEND_ONLY };

	if (wr->has_invalidate && position & LAST)
		return position == ONLY ? IB_SEND_ONLY_INVALIDATE : IB_SEND_LAST_INVALIDATE;
	return sends[position] + (wr->opcode == WQE_WRITE ? IB_WRITE_FIRST - IB_SEND_FIRST : 0) +
	       (wr->has_immediate && position & LAST);
}

/* The header that the service puts first in every request. */
static void add_service_header(struct stream *stream)
{
	const struct request *req = stream->req;

	if (req->type == QP_XRC_INI)
		wire_add_word(&stream->packet, req->wr->srqn);
	if (req->type == QP_UD) {
		struct ib_deth deth = { cpu_to_be32(req->qkey), cpu_to_be32(req->source_qpn) };

		wire_add(&stream->packet, &deth, sizeof(deth));
	}
}

static void add_reth(struct stream *stream)
{
	const struct request *req = stream->req;
	struct ib_reth reth = { cpu_to_be64(req->wr->remote_address), cpu_to_be32(req->wr->rkey),
				cpu_to_be32(req->local.length) };

	wire_add(&stream->packet, &reth, sizeof(reth));
}

static void emit_message(struct stream *stream)
{
	const struct request *req = stream->req;
	const struct wqe *wr = req->wr;
	bool may_solicit = wr->solicited && (wr->opcode == WQE_SEND || wr->has_immediate);

	for (u32 i = 0; i < req->packets; i++) {
		enum position position = position_of(req, i);
		bool is_last = position & LAST;

		begin(stream, operation_of(wr, position), i, is_last && type_is_reliable(req->type),
		      is_last && may_solicit);
		add_service_header(stream);
		if (wr->opcode == WQE_WRITE && position & FIRST)
			add_reth(stream);
		if (is_last && (wr->has_immediate || wr->has_invalidate))
			wire_add(&stream->packet, &wr->immediate, sizeof(wr->immediate));
		if (add_payload(stream, i))
			return;
		emit(stream);
	}
}

static void emit_read_request(struct stream *stream)
{
	begin(stream, IB_READ_REQUEST, 0, true, false);
	add_service_header(stream);
	add_reth(stream);
	emit(stream);
}

static void emit_atomic_request(struct stream *stream)
{
	const struct wqe *wr = stream->req->wr;
	bool adds = wr->opcode == WQE_FETCH_ADD;
	struct ib_atomic_eth eth = { cpu_to_be64(wr->remote_address), cpu_to_be32(wr->rkey),
				     cpu_to_be64(wr->swap_add),
				     cpu_to_be64(adds ? 0 : wr->compare) };

	begin(stream, adds ? IB_FETCH_ADD : IB_COMPARE_SWAP, 0, true, false);
	add_service_header(stream);
	wire_add(&stream->packet, &eth, sizeof(eth));
	emit(stream);
}

void tap_request(struct request *req, struct verdict route)
{
	struct stream stream;

	/* An attempt that met a lock is made again, but is on the wire only once. */
	if (route.kind == VERDICT_BUSY || req->progress->tapped)
		return;
	req->progress->tapped = true;
	if (!open_stream(&stream, req, failed(route) ? NO_HOST : host_at_port(req->to)))
		return;
	if (wqe_is_atomic(req->wr))
		emit_atomic_request(&stream);
	else if (req->wr->opcode == WQE_READ)
		emit_read_request(&stream);
	else
		emit_message(&stream);
}

void tap_multicast(const struct request *req)
{
	struct stream stream;

	if (open_stream(&stream, req, CAPTURE_ANY_HOST))
		emit_message(&stream);
}

static void add_aeth(struct stream *stream, const struct qp *responder, u8 syndrome)
{
	wire_add_word(&stream->packet, (u32)syndrome << 24 | (responder->msn & IB_PSN_MASK));
}

static void emit_read_responses(struct stream *stream, const struct qp *responder)
{
	static const u8 operations[] = {
		[FIRST] = IB_READ_RESPONSE_FIRST,
		[MIDDLE] = IB_READ_RESPONSE_MIDDLE,
		[LAST] = IB_READ_RESPONSE_LAST,
		[ONLY] = IB_READ_RESPONSE_ONLY,
	};

	for (u32 i = 0; i < stream->req->packets; i++) {
		enum position position = position_of(stream->req, i);

		begin(stream, operations[position], i, false, false);
		if (position != MIDDLE)
			add_aeth(stream, responder, IB_ACK_WITHOUT_CREDITS);
		if (add_payload(stream, i))
			return;
		emit(stream);
	}
}

static void emit_atomic_ack(struct stream *stream, const struct qp *responder)
{
	__be64 original = cpu_to_be64(stream->req->progress->atomic_result);

	begin(stream, IB_ATOMIC_ACKNOWLEDGE, 0, false, false);
	add_aeth(stream, responder, IB_ACK_WITHOUT_CREDITS);
	wire_add(&stream->packet, &original, sizeof(original));
	emit(stream);
}

static void emit_ack(struct stream *stream, const struct qp *responder, u32 index, u8 syndrome)
{
	begin(stream, IB_ACKNOWLEDGE, index, false, false);
	add_aeth(stream, responder, syndrome);
	emit(stream);
}

static void emit_success(struct stream *stream, const struct qp *responder)
{
	const struct request *req = stream->req;

	if (wqe_is_atomic(req->wr))
		emit_atomic_ack(stream, responder);
	else if (req->wr->opcode == WQE_READ)
		emit_read_responses(stream, responder);
	else
		emit_ack(stream, responder, req->packets - 1, IB_ACK_WITHOUT_CREDITS);
}

static u8 nak_syndrome(enum ibv_wc_status status)
{
	if (status == IBV_WC_REM_ACCESS_ERR)
		return IB_NAK_REMOTE_ACCESS;
	return status == IBV_WC_REM_INV_REQ_ERR ? IB_NAK_INVALID_REQUEST : IB_NAK_REMOTE_OPERATION;
}

/* A request that is ahead gets a NAK with the expected PSN, which the requester then ignores. */
static bool is_ahead(const struct request *req, const struct target *target)
{
	return !strcmp(req->cause->rule, "psn-mismatch") &&
	       ((req->psn - target->rq_psn) & IB_PSN_MASK) <= IB_PSN_MASK / 2;
}

void tap_answer(struct request *req, const struct target *target, struct verdict verdict)
{
	struct stream stream;

	req->progress->tapped = false;
	if (!type_is_reliable(req->type) ||
	    (verdict.kind == VERDICT_DROP && !is_ahead(req, target)) ||
	    !open_stream(&stream, req, host_at_port(req->to)))
		return;
	turn_round(&stream, target->qp);

	/* A write needs its receive only at the last packet, which has the immediate data. */
	if (verdict.kind == VERDICT_RNR)
		emit_ack(&stream, target->qp, req->wr->opcode == WQE_WRITE ? req->packets - 1 : 0,
			 IB_RNR_NAK | verdict.status);
	else if (verdict.kind == VERDICT_NAK)
		emit_ack(&stream, target->qp, 0, nak_syndrome(verdict.status));
	else if (verdict.kind == VERDICT_DROP)
		emit_ack(&stream, target->qp, target->rq_psn - req->psn, IB_NAK_SEQUENCE);
	else
		emit_success(&stream, target->qp);
}
