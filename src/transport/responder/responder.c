/* The checks that every request gets, in their order, and writes. */
#include "transport/responder/responder.h"

#include "ipc/report.h"
#include "net/counters.h"
#include "transport/responder/deferred.h"
#include "transport/responder/rd_atomic.h"
#include "transport/responder/receive.h"
#include "transport/responder/respond.h"
#include "transport/responder/tags.h"

#include <inttypes.h>

bool responder_flush(struct responder *responder)
{
	return responder->deferred->num_writes ? write_batch_flush(responder) :
						 rd_atomic_flush(responder);
}

/* A message's packets come first to last, and all of one operation. */
static inline struct verdict check_opcode(struct responder *responder, const struct request *req)
{
	const struct responder_state *state = responder->connection->state;
	const struct headers *hdr = &req->hdr;

	if (likely(hdr->first ? !state->in_message :
				state->in_message && state->operation == hdr->operation))
		return verdict_ok();
	return nak(responder->cause, IB_NAK_INVALID_REQUEST, "opcode-sequence",
		   "%s expects %s at PSN %#x", qp_name(responder->connection->qp).text,
		   state->in_message ? "more of a message" : "the start of a message", hdr->psn);
}

static inline struct verdict check_mtu(struct responder *responder, const struct request *req)
{
	const struct connection *connection = responder->connection;

	if (likely(run_fits_mtu(&req->run, connection->mtu)))
		return verdict_ok();
	return nak(responder->cause, IB_NAK_INVALID_REQUEST, "mtu-mismatch",
		   "the path MTU is %u here, but %u on %s, and the message is %s%" PRIu64 " bytes",
		   req->mtu, ib_mtu_bytes(connection->qp->mtu), qp_name(connection->qp).text,
		   req->hdr.last ? "" : "over ", req->payload->length);
}

/* An XRC request names an SRQ of the target's domain, which supplies the PD and the CQ. */
static struct verdict check_xrc_srq(struct responder *responder, const struct request *req)
{
	struct connection *connection = responder->connection;
	const struct reservation *reserved = &connection->state->reserved;
	struct srq *srq = srq_find(connection->qp->node, req->hdr.srqn);

	if (!srq || srq->xrcd != connection->qp->xrcd ||
	    (reserved->held && reserved->srq != srq->number))
		return nak(responder->cause, IB_NAK_INVALID_REQUEST, "unknown-srq",
			   "the XRC domain of %s has no SRQ %#x", qp_name(connection->qp).text,
			   req->hdr.srqn);
	connection_use_srq(connection, srq);
	return verdict_ok();
}

static struct verdict check_dc_key(struct responder *responder, const struct request *req)
{
	const struct qp *qp = responder->connection->qp;

	if (req->dc_key == qp->dc_key)
		return verdict_ok();
	raise_event(EVENT_DC_KEY_VIOLATION, qp->node, qp->number);
	return nak(responder->cause, IB_NAK_REMOTE_ACCESS, "dc-key-mismatch",
		   "the DC key is 0x%" PRIx64 ", but %s's DCT %#x has 0x%" PRIx64, req->dc_key,
		   host_of(qp->node), qp->number, qp->dc_key);
}

static __noinline struct verdict check_service(struct responder *responder,
					       const struct request *req)
{
	return req->hdr.service == IB_SERVICE_XRC ? check_xrc_srq(responder, req) :
						    check_dc_key(responder, req);
}

/* The QP must allow the operation. */
static inline struct verdict check_operation(struct responder *responder, const struct request *req)
{
	static const struct {
		u32 access;
		const char *flag;
	} needs[] = {
		[OPERATION_WRITE] = { IBV_ACCESS_REMOTE_WRITE, "IBV_ACCESS_REMOTE_WRITE" },
		[OPERATION_READ] = { IBV_ACCESS_REMOTE_READ, "IBV_ACCESS_REMOTE_READ" },
		[OPERATION_COMPARE_SWAP] = { IBV_ACCESS_REMOTE_ATOMIC, "IBV_ACCESS_REMOTE_ATOMIC" },
		[OPERATION_FETCH_ADD] = { IBV_ACCESS_REMOTE_ATOMIC, "IBV_ACCESS_REMOTE_ATOMIC" },
	};
	const struct qp *qp = responder->connection->qp;

	if (likely(!(needs[req->hdr.operation].access & ~qp->access)))
		return verdict_ok();
	return nak(responder->cause, IB_NAK_INVALID_REQUEST, "qp-access-denied",
		   "the qp_access_flags of %s lack %s", qp_name(qp).text,
		   needs[req->hdr.operation].flag);
}

/* Those that change nothing, and do not depend on what came before. */
static inline struct verdict check_request(struct responder *responder, const struct request *req)
{
	struct verdict verdict = check_mtu(responder, req);

	if (unlikely(req->injected_nak)) {
		*responder->cause = *req->injected_cause;
		return VERDICT(VERDICT_NAK, req->injected_nak);
	}
	if (!failed(verdict) && unlikely(req->hdr.service >= IB_SERVICE_XRC))
		verdict = check_service(responder, req);
	return failed(verdict) ? verdict : check_operation(responder, req);
}

static __cold void note_message(struct responder_state *state, const struct request *req)
{
	const struct headers *hdr = &req->hdr;

	if (hdr->first) {
		state->operation = hdr->operation;
		state->address = hdr->address;
		state->rkey = hdr->rkey;
		state->length = hdr->length;
		state->offset = 0;
	}
	state->offset += req->payload->length;
	state->in_message = !hdr->last;
}

/* A run of a send or a write has been executed. */
static inline void accept(struct responder *responder, const struct request *req)
{
	const struct headers *hdr = &req->hdr;

	responder->progress->moved = 0;
	if (unlikely(!hdr->first || !hdr->last))
		note_message(responder->connection->state, req);
	if (likely(!req->unsequenced))
		responder_advance(responder, req->packets, hdr->last);
	if (!hdr->ack_request || !hdr->last)
		return;
	if (unlikely(responder_has_deferred(responder)))
		responder->deferred->owes_ack = true;
	else
		respond_ack(responder, 1);
}

/* The key is checked for the whole message at its first packet, and again for each later run. */
static inline struct verdict find_target(struct responder *responder, const struct request *req,
					 struct spans *where, u32 *length)
{
	const struct responder_state *state = responder->connection->state;
	const struct headers *hdr = &req->hdr;
	struct sge range = { hdr->address, hdr->length, hdr->rkey };
	u64 end = req->payload->length;

	*length = hdr->length;
	if (unlikely(!hdr->first)) {
		range = (struct sge){ state->address + state->offset, end, state->rkey };
		*length = state->length;
		end += state->offset;
	}
	if (unlikely(hdr->last ? end != *length : end >= *length))
		return nak(responder->cause, IB_NAK_INVALID_REQUEST, "write-length",
			   "the write announces %u bytes, but has %s%" PRIu64, *length,
			   hdr->last ? "" : "over ", end);
	return likely(check_rkey(responder, OPERATION_WRITE, range, where)) ?
		       verdict_ok() :
		       VERDICT(VERDICT_NAK, IB_NAK_REMOTE_ACCESS);
}

static inline bool may_batch(const struct responder *responder, const struct request *req)
{
	const struct deferred *deferred = responder->deferred;

	return deferred && (req->more || deferred->num_writes) && deferred->may_batch &&
	       !deferred->last_failed && !deferred->num_responses &&
	       req->hdr.service == IB_SERVICE_RC && req->hdr.first && req->hdr.last &&
	       !req->hdr.has_immediate;
}

static struct verdict execute_write(struct responder *responder, const struct request *req);

/* A write needs its receive only at the last packet, so those before it land. */
static __cold struct verdict write_all_but_last(struct responder *responder,
						const struct request *req, struct verdict rnr)
{
	struct cause cause = *responder->cause;
	struct request start = *req;
	struct verdict verdict;
	struct spans payload;

	run_keep_first(&start.run, req->packets - 1, &payload);
	verdict = execute_write(responder, &start);
	if (failed(verdict))
		return verdict;
	*responder->cause = cause;
	return rnr;
}

static inline struct verdict execute_write(struct responder *responder, const struct request *req)
{
	struct copy_result result;
	struct verdict verdict;
	struct spans where;
	u32 length;

	verdict = find_target(responder, req, &where, &length);
	if (failed(verdict))
		return verdict;
	if (may_batch(responder, req) && write_batch_add(responder, req, &where))
		return verdict_ok();
	if (responder->deferred) {
		if (unlikely(responder->deferred->num_writes) && !write_batch_flush(responder))
			return VERDICT(VERDICT_AGAIN, 0);
		responder->deferred->last_failed = false;
	}

	if (unlikely(req->hdr.has_immediate) && req->hdr.last) {
		verdict = receive_write(responder, req, &where, length);
		if (verdict.kind == VERDICT_NAK && syndrome_is_rnr(verdict.code) &&
		    req->packets > 1)
			return write_all_but_last(responder, req, verdict);
	} else {
		result = copy_payload(responder, &where, req->payload);
		if (unlikely(result.err))
			verdict =
				copy_verdict(responder, result, COPY_TARGET, IB_NAK_REMOTE_ACCESS);
	}
	if (failed(verdict))
		return verdict;
	count_requests(responder, COUNT_WRITES, req->hdr.last);
	accept(responder, req);
	return verdict;
}

static inline struct verdict execute_send(struct responder *responder, const struct request *req)
{
	const struct srq *srq = responder->connection->srq;
	struct verdict verdict = unlikely(srq && srq->tags) ? tags_receive(responder, req) :
							      receive_send(responder, req);

	if (!failed(verdict) && req->hdr.service != IB_SERVICE_UD)
		accept(responder, req);
	return verdict;
}

/* Whether what has been put off may stay so, while this request is executed. */
static inline bool may_join_deferred(const struct deferred *deferred, const struct request *req)
{
	if (deferred->num_writes)
		return req->hdr.operation == OPERATION_WRITE;
	return req->may_pass_reads || operation_is_rd_atomic(req->hdr.operation);
}

/* UC just drops the message. */
static __cold struct verdict refuse(struct responder *responder, const struct request *req,
				    u8 syndrome)
{
	struct responder_state *state = responder->connection->state;
	bool consumed = syndrome & NAK_CONSUMED;
	struct cause cause = *responder->cause;

	/* The QP may have been ended since it took the request, and its keys after that. */
	if (!consumed && !syndrome_is_rnr(syndrome) && !memory_is_current(responder->thread))
		return VERDICT(VERDICT_AGAIN, 0);
	if (responder_has_deferred(responder) && !responder_flush(responder) && !consumed)
		return VERDICT(VERDICT_AGAIN, 0);
	*responder->cause = cause;
	syndrome &= ~NAK_CONSUMED;

	if (syndrome_is_rnr(syndrome)) {
		if (!service_is_reliable(req->hdr.service))
			return VERDICT(VERDICT_DROP, 0);
		state->nak_sent |= !req->unsequenced;
		respond_nak(responder, expected_psn(responder), syndrome);
		return verdict_ok();
	}
	if (syndrome == IB_NAK_REMOTE_ACCESS && req->hdr.operation == OPERATION_WRITE &&
	    req->hdr.has_immediate && req->packets == 1 && req->hdr.last &&
	    (req->hdr.service == IB_SERVICE_RC || req->hdr.service == IB_SERVICE_XRC))
		consumed = receive_abort(responder, req, IBV_WC_LOC_ACCESS_ERR);
	responder_refuse(responder, expected_psn(responder), syndrome, consumed);
	return service_is_reliable(req->hdr.service) ? verdict_ok() : VERDICT(VERDICT_DROP, 0);
}

/* For a run that starts at the expected PSN. */
static inline struct verdict execute(struct responder *responder, const struct request *req)
{
	struct progress *progress = responder->progress;
	struct verdict verdict = verdict_ok();

	if (unlikely(responder_has_deferred(responder)) &&
	    !may_join_deferred(responder->deferred, req) && !responder_flush(responder))
		return VERDICT(VERDICT_AGAIN, 0);
	if (progress->psn != req->hdr.psn || progress->sequence != responder->sequence)
		progress->moved = 0;
	progress->sequence = responder->sequence;
	progress->psn = req->hdr.psn;

	if (likely(!req->unsequenced))
		verdict = check_opcode(responder, req);
	if (!failed(verdict))
		verdict = check_request(responder, req);
	if (!failed(verdict)) {
		if (req->hdr.operation == OPERATION_WRITE)
			verdict = execute_write(responder, req);
		else if (req->hdr.operation == OPERATION_SEND)
			verdict = execute_send(responder, req);
		else
			verdict = rd_atomic_execute(responder, req);
	}
	return unlikely(verdict.kind == VERDICT_NAK) ? refuse(responder, req, verdict.code) :
						       verdict;
}

static __cold struct verdict execute_out_of_line(struct responder *responder,
						 const struct request *req)
{
	return execute(responder, req);
}

static struct verdict psn_mismatch(struct responder *responder, const struct request *req)
{
	return drop(
		responder->cause, "psn-mismatch",
		"the request has PSN %#x, but %s expects %#x: sq_psn and the peer's rq_psn must agree",
		req->hdr.psn, qp_name(responder->connection->qp).text, expected_psn(responder));
}

/* A request that was never sent before is no duplicate to its sender, who is told that it
 * succeeded. */
static struct verdict acknowledge_duplicate(struct responder *responder, const struct request *req)
{
	struct failure failure = failure_of_qp(responder->connection->qp, FAILURE_DROP);
	struct verdict verdict = req->is_new ? psn_mismatch(responder, req) : verdict_ok();

	if (req->is_new) {
		failure.cause = *responder->cause;
		failure_record(&failure, "request", "taken for a duplicate");
	}
	if (req->hdr.ack_request && req->hdr.last)
		respond_ack(responder, 1);
	return verdict;
}

/* Only what the responder has really executed can be repeated. */
static struct verdict on_duplicate(struct responder *responder, const struct request *req)
{
	u32 behind = ib_psn_distance(req->hdr.psn, expected_psn(responder));
	struct request rest = *req;
	struct verdict verdict;
	struct spans payload;

	counter_add(responder->port, COUNTER_DUPLICATE_REQUEST, 1);
	if (behind > responder->sequence - responder->connection->state->first_sequence)
		return psn_mismatch(responder, req);
	if (behind < req->packets) {
		run_skip(&rest.run, behind, &payload);
		return execute_out_of_line(responder, &rest);
	}
	if (!operation_is_rd_atomic(req->hdr.operation))
		return acknowledge_duplicate(responder, req);
	if (req->is_new)
		return psn_mismatch(responder, req);
	verdict = check_request(responder, req);
	return failed(verdict) ? VERDICT(VERDICT_DROP, 0) : rd_atomic_replay(responder, req);
}

/* UC starts afresh with each message, and forgets one that has lost a packet. */
static struct verdict resynchronise(struct responder *responder, const struct request *req)
{
	struct responder_state *state = responder->connection->state;

	state->in_message = false;
	if (!req->hdr.first)
		return drop(responder->cause, "psn-mismatch",
			    "%s missed an earlier packet of the message",
			    qp_name(responder->connection->qp).text);
	responder_advance(responder, ib_psn_distance(expected_psn(responder), req->hdr.psn), 0);
	return execute_out_of_line(responder, req);
}

static __cold struct verdict out_of_sequence(struct responder *responder, const struct request *req)
{
	struct responder_state *state = responder->connection->state;
	struct verdict verdict;

	if (req->unsequenced)
		return execute_out_of_line(responder, req);
	if (req->hdr.service == IB_SERVICE_UC)
		return resynchronise(responder, req);
	if (responder_has_deferred(responder) && !responder_flush(responder))
		return VERDICT(VERDICT_AGAIN, 0);
	if (ib_psn_distance(expected_psn(responder), req->hdr.psn) >= IB_PSN_WINDOW)
		return on_duplicate(responder, req);

	verdict = psn_mismatch(responder, req);
	if (!state->nak_sent) {
		state->nak_sent = true;
		counter_add(responder->port, COUNTER_OUT_OF_SEQUENCE, 1);
		respond_nak(responder, expected_psn(responder), IB_NAK_SEQUENCE);
	}
	return verdict;
}

__flatten struct verdict responder_receive(struct responder *responder, const struct request *req)
{
	u32 batched = responder->deferred ? responder->deferred->packets : 0;

	if (unlikely(req->hdr.psn != ((responder->sequence + batched) & IB_PSN_MASK)) &&
	    req->hdr.service != IB_SERVICE_UD)
		return out_of_sequence(responder, req);
	/* A UC message that was refused half way can be followed by one in sequence too. */
	if (unlikely(req->hdr.service == IB_SERVICE_UC) && req->hdr.first)
		responder->connection->state->in_message = false;
	return execute(responder, req);
}
