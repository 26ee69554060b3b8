#include "transport/responder/respond.h"

#include "net/counters.h"

void responder_establish(struct connection *connection)
{
	struct qp *qp = connection->qp;

	if (!exchange(&connection->state->established, true) && qp->type != QP_DCT &&
	    qp_state(qp) == IBV_QPS_RTR)
		raise_event(IBV_EVENT_COMM_EST, qp->node, qp->number);
}

void respond_nak(struct responder *responder, u32 psn, u8 syndrome)
{
	struct response resp;

	response_init(&resp, responder, psn);
	resp.hdr.syndrome = syndrome;
	resp.cause = responder->cause;
	responder->ops->respond(responder, &resp);
}

/*
 * It says so in the completion of the receive that the request consumed, or else with an event. A
 * DCT serves many requesters, and carries on.
 */
void responder_refuse(struct responder *responder, u32 psn, u8 syndrome, bool consumed)
{
	struct qp *qp = responder->connection->qp;
	int event = syndrome == IB_NAK_REMOTE_ACCESS   ? IBV_EVENT_QP_ACCESS_ERR :
		    syndrome == IB_NAK_INVALID_REQUEST ? IBV_EVENT_QP_REQ_ERR :
							 IBV_EVENT_QP_FATAL;

	counter_add(responder->port, COUNTER_RESP_REMOTE_ACCESS_ERRORS,
		    syndrome == IB_NAK_REMOTE_ACCESS);
	if (!qp_is_reliable(qp))
		return;
	if (qp->type != QP_DCT && !consumed)
		connection_fail(responder->connection, event);
	if (qp->type == QP_XRC_TGT)
		qp_abandon_reserved(responder->thread, qp, &qp->responder.reserved,
				    IBV_WC_WR_FLUSH_ERR);
	respond_nak(responder, psn, syndrome);
}

void respond_again(struct responder *responder, u32 psn, bool is_busy)
{
	struct response resp;

	response_init(&resp, responder, psn);
	resp.hdr.syndrome = IB_NAK_SEQUENCE;
	resp.uses_no_retry = true;
	resp.is_busy = is_busy;
	responder->ops->respond(responder, &resp);
}

struct verdict copy_verdict(struct responder *responder, struct copy_result result,
			    enum copy_end own, u8 syndrome)
{
	if (result.err == -EAGAIN)
		return VERDICT(VERDICT_AGAIN, 0);
	if (result.err == -EBUSY)
		return VERDICT(VERDICT_BUSY, 0);
	if (result.end != own) {
		responder->fault = result;
		return VERDICT(VERDICT_BAD_PAYLOAD, 0);
	}
	copy_explain(responder->cause, result, responder->port->node);
	return result.err == -ESRCH ? VERDICT(VERDICT_DROP, 0) : VERDICT(VERDICT_NAK, syndrome);
}
