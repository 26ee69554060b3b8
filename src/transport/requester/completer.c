#include "transport/requester/completer.h"

#include "mlx5/cqe.h"
#include "mlx5/send_queue.h"
#include "net/counters.h"
#include "transport/keys.h"
#include "transport/migration.h"
#include "transport/qp_error.h"
#include "transport/requester/requester.h"

#include <stdio.h>

#define RNR_RETRY_FOREVER 7
#define REMOTE_LEAST_TIMEOUT 14 /* 67 ms */
#define STALL_NS NS_PER_S

static void count(const struct sq *sq, enum counter counter)
{
	counter_add(port_at(sq->qp->path.port), counter, 1);
}

static inline struct sent_wqe *oldest(struct sq *sq)
{
	return sq_wqe(sq, sq->unacked);
}

static inline u32 oldest_psn(struct sq *sq)
{
	return ib_psn_add(oldest(sq)->psn, sq->acked);
}

static struct name peer_host(const struct sq *sq)
{
	const struct port *peer = route_cache_peer(&sq->route, sq->qp);
	struct name name = { "the peer" };

	if (sq->qp->pending.out.is_remote)
		return sq->route.layer->name(&sq->route.net.dst);
	if (peer && port_node(peer)->host != NO_HOST)
		snprintf(name.text, sizeof(name.text), "%s", host_of(peer->node));
	return name;
}

static bool is_outstanding(struct sq *sq, u32 psn)
{
	return sq->unacked != sq->tail &&
	       ib_psn_distance(oldest_psn(sq), psn) < ib_psn_distance(oldest_psn(sq), sq->end_psn);
}

/* What is dropped behind a gap is dropped because of it, so the first reason stands. */
void completer_note_drop(struct sq *sq, u32 psn, int what)
{
	if (sq->has_cause > CAUSE_OLD || !is_outstanding(sq, psn))
		return;
	sq->cause = sq->scratch;
	sq->cause_psn = psn;
	sq->has_cause = what;
}

/* With PSNs that do not agree, a later request can draw the ACK for one that was dropped. */
static __cold void drop_cause(struct sq *sq)
{
	const struct sent_wqe *sent = oldest(sq);

	if (ib_psn_distance(sq->cause_psn, oldest_psn(sq)) - 1 >= IB_PSN_WINDOW)
		return;
	if (sq->has_cause == CAUSE_REQUEST_DROPPED)
		sq_record(sq, sent->index, FAILURE_DROP,
			  qp_is_reliable(sq->qp) ? "dropped, yet acknowledged" : "dropped",
			  &sq->cause);
	sq->has_cause = CAUSE_NONE;
}

/* The next @packets of the oldest WQE have been acknowledged. */
static inline void advance(struct sq *sq, u32 packets)
{
	const struct sent_wqe *sent = oldest(sq);

	sq->acked += packets;
	sq->retries = sq->rnr_retries = 0;
	sq->went_back = false;
	sq->ack_deadline = 0;
	if (unlikely(sq->has_cause))
		drop_cause(sq);

	/* A response to an earlier transmission can overtake the requester. */
	if (unlikely(sq->next == sq->unacked)) {
		sq->next += sq->acked == sent->packets;
		sq->sent = sq->acked == sent->packets ? 0 : max(sq->sent, sq->acked);
		sq->traced_packets = 0;
		sq->times_gone_back++;
	} else if (sq->acked == sent->packets) {
		sq->rd_atomics -= operation_is_rd_atomic(sent->opcode);
	}
	if (sq->acked == sent->packets) {
		sq->unacked++;
		sq->acked = 0;
	}
}

static void go_back(struct sq *sq)
{
	sq->next = sq->unacked;
	sq->sent = sq->acked;
	sq->rd_atomics = 0;
	sq->ack_deadline = 0;
	sq->traced_packets = 0;
	sq->times_gone_back++;
	if (sq->has_cause)
		sq->has_cause = CAUSE_OLD;
}

void completer_finish(struct sq *sq, enum ibv_wc_status status)
{
	oldest(sq)->status = status;
	oldest(sq)->data_size = 0;
	sq->unacked++;
	sq->acked = sq->retries = sq->rnr_retries = 0;
	sq->rnr_until = 0;
	sq->went_back = false;
	sq->has_cause = CAUSE_NONE;
	go_back(sq);
}

/* Nothing tells an unreliable requester of a loss, so only a record does. */
void completer_finish_unreliable(struct sq *sq)
{
	advance(sq, oldest(sq)->packets);
}

/* An error stops only the send queue of an unreliable QP, and the whole of a reliable one. */
void completer_fail(struct sq *sq, enum ibv_wc_status status, const struct cause *cause)
{
	struct qp *qp = sq->qp;

	sq_record(sq, oldest(sq)->index, FAILURE_COMPLETION, completion_status_name(status), cause);
	if (status == IBV_WC_REM_ACCESS_ERR)
		count(sq, COUNTER_REQ_REMOTE_ACCESS_ERRORS);
	if (status == IBV_WC_REM_INV_REQ_ERR)
		count(sq, COUNTER_REQ_REMOTE_INVALID_REQUEST);
	if (status == IBV_WC_RETRY_EXC_ERR)
		count(sq, COUNTER_REQ_TRANSPORT_RETRIES_EXCEEDED);
	if (status == IBV_WC_RNR_RETRY_EXC_ERR)
		count(sq, COUNTER_REQ_RNR_RETRIES_EXCEEDED);
	completer_finish(sq, status);
	if (qp_is_reliable(qp))
		qp_fail_unless_reset(qp, sq->reset_generation, NO_EVENT);
	else
		compare_exchange(&qp->state, IBV_QPS_RTS, IBV_QPS_SQE);
}

/* The reason, with the attribute that sets the limit. */
static struct cause cause_with_limit(const struct sq *sq, const char *limit, unsigned int value)
{
	struct cause cause;

	if (sq->has_cause)
		cause_set(&cause, sq->cause.rule, "%s (%s is %u)", sq->cause.detail, limit, value);
	else
		cause_set(&cause, "no-response", "%s's qp %#x does not answer (%s is %u)",
			  peer_host(sq).text, sq->route.hdr.dest_qpn, limit, value);
	return cause;
}

/* Retries that are used up start afresh on another path. */
static void retry(struct sq *sq)
{
	struct cause cause;

	go_back(sq);
	if (sq->retries++ < sq->qp->retry_count)
		return;
	sq->retries = 0;
	if (migration_switch(sq->qp))
		return;
	cause = cause_with_limit(sq, "retry_cnt", sq->qp->retry_count);
	completer_fail(sq, IBV_WC_RETRY_EXC_ERR, &cause);
}

bool completer_time_out(struct sq *sq)
{
	if (clock_now() < sq->ack_deadline)
		return false;
	count(sq, COUNTER_LOCAL_ACK_TIMEOUT_ERR);
	sq->went_back = false;
	retry(sq);
	return true;
}

void completer_resend(struct sq *sq)
{
	u64 deadline = sq->ack_deadline;

	go_back(sq);
	sq->ack_deadline = deadline;
}

/* Adapters have a least timeout too. A peer that is software may have to wait for a core. */
u64 completer_timeout_ns(const struct sq *sq)
{
	return ib_timeout_ns(max(sq->qp->path.timeout,
				 sq->qp->pending.out.is_remote ? REMOTE_LEAST_TIMEOUT : 0));
}

/* A timeout of 0 means waiting for ever. */
u64 completer_arm_timer(struct sq *sq)
{
	u8 timeout = sq->qp->path.timeout;
	struct cause cause;

	if (sq->ack_deadline || (sq->next == sq->unacked && sq->sent == sq->acked) ||
	    !qp_is_reliable(sq->qp))
		return sq->ack_deadline ?: NEVER;
	sq->ack_deadline = timeout ? clock_now() + completer_timeout_ns(sq) : NEVER;
	if (!timeout && sq->has_cause > CAUSE_OLD) {
		cause = cause_with_limit(sq, "timeout", 0);
		sq_record(sq, oldest(sq)->index, FAILURE_DROP, "dropped, and never retried",
			  &cause);
	}
	return sq->ack_deadline;
}

/* The responder has said, or shown, that it missed a packet. All that it answers after says so too.
 */
static __cold void on_gap(struct sq *sq)
{
	if (sq->went_back)
		return;
	count(sq, COUNTER_PACKET_SEQ_ERR);
	sq->went_back = true;
	retry(sq);
}

/* The codes run 10, 20, 30, 40, 60, 80, 120... microseconds, and 0 is the longest. */
static u64 rnr_delay(u8 code)
{
	u32 step = code ?: 32;

	if (step == 1)
		return 10 * NS_PER_US;
	return (step % 2 ? 15 : 10) * NS_PER_US << (step / 2);
}

/* The program hears nothing of such a wait, and a long one is usually its hang. */
static void note_endless_wait(struct sq *sq)
{
	struct cause cause;

	if (!sq->rnr_retries) {
		sq->rnr_retries = 1;
		sq->stalls_at = clock_now() + STALL_NS;
	} else if (clock_now() > sq->stalls_at) {
		sq->stalls_at = NEVER;
		cause = cause_with_limit(sq, "rnr_retry", RNR_RETRY_FOREVER);
		sq_record(sq, oldest(sq)->index, FAILURE_STALL, "still retrying after a second",
			  &cause);
	}
}

static void on_rnr_nak(struct sq *sq, u8 timer)
{
	u8 limit = sq->qp->rnr_retry;
	struct cause cause;

	count(sq, COUNTER_RNR_NAK_RETRY_ERR);
	go_back(sq);
	sq->retries = 0;
	sq->went_back = false;
	if (limit == RNR_RETRY_FOREVER)
		note_endless_wait(sq);
	if (limit == RNR_RETRY_FOREVER || sq->rnr_retries++ < limit) {
		sq->rnr_until = clock_now() + rnr_delay(timer);
		return;
	}
	cause = cause_with_limit(sq, "rnr_retry", limit);
	completer_fail(sq, IBV_WC_RNR_RETRY_EXC_ERR, &cause);
}

static enum ibv_wc_status status_of_nak(u8 syndrome)
{
	switch (syndrome) {
	case IB_NAK_INVALID_REQUEST:
		return IBV_WC_REM_INV_REQ_ERR;
	case IB_NAK_REMOTE_ACCESS:
		return IBV_WC_REM_ACCESS_ERR;
	case IB_NAK_REMOTE_OPERATION:
		return IBV_WC_REM_OP_ERR;
	default:
		return IBV_WC_BAD_RESP_ERR;
	}
}

/* For the oldest unacknowledged packet. */
static __cold void on_nak(struct sq *sq, const struct response *resp)
{
	u8 syndrome = resp->hdr.syndrome;

	if (sq->rnr_until)
		return;
	if (syndrome == IB_NAK_SEQUENCE) {
		if (resp->is_busy)
			sq_back_off(sq);
		if (resp->uses_no_retry)
			go_back(sq);
		else
			on_gap(sq);
		return;
	}

	if (resp->cause)
		sq->cause = *resp->cause;
	else
		cause_set(&sq->cause, syndrome_is_rnr(syndrome) ? "no-receive" : "nak",
			  "%s's qp %#x answered with syndrome %#x", peer_host(sq).text,
			  sq->route.hdr.dest_qpn, syndrome);
	sq->has_cause = CAUSE_OLD;
	sq->cause_psn = resp->hdr.psn;
	if (syndrome_is_rnr(syndrome))
		on_rnr_nak(sq, syndrome & IB_RNR_TIMER_MASK);
	else
		completer_fail(sq, status_of_nak(syndrome), &sq->cause);
}

/* Any response acknowledges the packets before it, but only its own data answers a read or atomic.
 */
static inline bool acknowledge(struct sq *sq, u32 packets)
{
	while (packets) {
		const struct sent_wqe *sent = oldest(sq);
		u32 part = min(packets, sent->packets - sq->acked);

		if (unlikely(operation_is_rd_atomic(sent->opcode))) {
			on_gap(sq);
			return false;
		}
		advance(sq, part);
		packets -= part;
	}
	return true;
}

static __cold struct copy_result bad_response(struct sq *sq, const struct response *resp)
{
	const struct sent_wqe *sent = oldest(sq);
	u32 mtu = ib_mtu_bytes(sq->route.mtu);

	if (sent->opcode == WQE_READ && resp->hdr.operation == OPERATION_READ_RESPONSE)
		cause_set(
			&sq->scratch, "mtu-mismatch",
			"the path MTU is %u here, but %u on %s's qp %#x, and the message is %u bytes",
			mtu, resp->mtu, peer_host(sq).text, sq->route.hdr.dest_qpn, sent->length);
	else
		cause_set(&sq->scratch, "bad-response", "%s's qp %#x answered another operation",
			  peer_host(sq).text, sq->route.hdr.dest_qpn);
	completer_fail(sq, IBV_WC_BAD_RESP_ERR, &sq->scratch);
	return (struct copy_result){};
}

/* A ConnectX puts a short answer in the completion itself, and libmlx5 copies it out. */
static bool fits_in_completion(const struct sq *sq, const struct sent_wqe *sent,
			       const struct wqe *wqe, const struct spans *buffer)
{
	const struct cq *cq = sq->qp->scatter_to_send_cqe ? cq_find(sq->qp->send_cq) : NULL;

	return cq && sent->signaled && sent->length <= sq->qp->scatter_to_send_cqe &&
	       keys_are_plain(buffer, wqe->sges, cq->owner);
}

static struct copy_result store(struct sq *sq, const struct response *resp,
				const struct spans *data)
{
	struct sent_wqe *sent = oldest(sq);
	struct copy_result result;
	struct spans buffer;
	struct wqe wqe;

	if (!send_queue_read(sq->qp, sent->index, &wqe, &sq->scratch) ||
	    wqe.length != sent->length || wqe.opcode != sent->opcode || wqe.inline_sges) {
		cause_set(&sq->scratch, "malformed-request",
			  "the entry in the send queue changed before it was completed");
		completer_fail(sq, IBV_WC_LOC_QP_OP_ERR, &sq->scratch);
		return (struct copy_result){};
	}
	if (!requester_find_buffer(sq->qp, &wqe, &buffer, &sq->scratch)) {
		completer_fail(sq, IBV_WC_LOC_PROT_ERR, &sq->scratch);
		return (struct copy_result){};
	}

	if (sq->moved_psn != resp->hdr.psn)
		sq->moved = 0;
	sq->moved_psn = resp->hdr.psn;
	if (fits_in_completion(sq, sent, &wqe, &buffer)) {
		result = copy_to_buffer(sq->thread, sent->data, data);
		sent->data_size = result.err ? 0 : sent->length;
		/* There an atomic's result stays as it was on the wire, which UCX relies on. */
		if (operation_is_atomic(sent->opcode) && sent->length == sizeof(u64))
			memcpy(sent->data, &(__be64){ cpu_to_be64(resp->hdr.atomic_original) },
			       sizeof(u64));
	} else {
		if (sq->acked)
			spans_slice(&buffer, &buffer, (u64)sq->acked * resp->mtu, UINT64_MAX);
		result = copy_spans(sq->thread, &buffer, data, &sq->moved);
	}
	if (memory_may_retry(result.err))
		return result;

	sq->moved = 0;
	if (!result.err) {
		advance(sq, resp->packets);
	} else if (result.end == COPY_TARGET) {
		copy_explain(&sq->scratch, result, sq->node);
		completer_fail(sq, IBV_WC_LOC_PROT_ERR, &sq->scratch);
		result.err = 0;
	}
	return result;
}

/* For a response to the oldest unacknowledged packet. */
static __noinline struct copy_result take_data(struct sq *sq, const struct response *resp)
{
	const struct sent_wqe *sent = oldest(sq);
	u64 mtu = ib_mtu_bytes(sq->route.mtu), left = sent->length - sq->acked * mtu;
	struct response sized = *resp;
	struct spans original;

	if (resp->hdr.operation == OPERATION_ATOMIC_ACK && operation_is_atomic(sent->opcode)) {
		/* Linux has a ConnectX return 8 bytes in the host's order, but no other size. */
		__be32 narrow = cpu_to_be32(resp->hdr.atomic_original);

		if (sent->length == sizeof(narrow))
			spans_of_buffer(&original, &narrow, sizeof(narrow));
		else
			spans_of_buffer(&original, &resp->hdr.atomic_original, sizeof(u64));
		return store(sq, resp, &original);
	}
	if (resp->hdr.operation != OPERATION_READ_RESPONSE || sent->opcode != WQE_READ ||
	    !run_fits_mtu(&resp->run, mtu) ||
	    resp->payload->length != min(resp->packets * mtu, left))
		return bad_response(sq, resp);
	sized.mtu = mtu;
	return store(sq, &sized, resp->payload);
}

__flatten struct copy_result completer_receive(struct sq *sq, const struct response *resp)
{
	const struct headers *hdr = &resp->hdr;
	bool is_ack = hdr->operation == OPERATION_ACK && syndrome_is_ack(hdr->syndrome);
	enum ibv_qp_state state = qp_state(sq->qp);

	if (unlikely(!hdr->migrated))
		migration_arm(sq->qp);
	if (unlikely(state != IBV_QPS_RTS) ||
	    unlikely(sq->reset_generation != load_relaxed(&sq->qp->reset_generation)))
		return (struct copy_result){};
	if (unlikely(!is_outstanding(sq, hdr->psn))) {
		if (hdr->operation == OPERATION_ACK && hdr->syndrome == IB_NAK_SEQUENCE)
			count(sq, COUNTER_PACKET_SEQ_ERR);
		return (struct copy_result){};
	}

	if (!acknowledge(sq, ib_psn_distance(oldest_psn(sq), hdr->psn) + is_ack) || likely(is_ack))
		return (struct copy_result){};
	if (hdr->operation != OPERATION_ACK)
		return take_data(sq, resp);
	on_nak(sq, resp);
	return (struct copy_result){};
}
