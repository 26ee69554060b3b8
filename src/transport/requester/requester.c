#include "transport/requester/requester.h"

#include "mlx5/send_queue.h"
#include "transport/keys.h"
#include "transport/memory_window.h"
#include "transport/requester/completer.h"
#include "transport/tag_list.h"
#include "transport/umr.h"

#include <inttypes.h>
#include <stdlib.h>

static __cold bool grow_window(struct sq *sq)
{
	struct sent_wqe *window = sq->window ? NULL : malloc(SQ_WINDOW * sizeof(*window));

	if (window) {
		window[sq->head % SQ_WINDOW] = sq->only;
		sq->window = window;
	}
	return window;
}

/* A message has at most half of the PSNs that may be outstanding. */
static inline bool window_has_room(struct sq *sq)
{
	if (likely(sq->head == sq->tail))
		return true;
	/* A DCI has one route at a time, which fetching its next WQE would replace. */
	if (sq->qp->type == QP_DCI && sq->unacked != sq->tail)
		return false;
	if ((u16)(sq->tail - sq->head) == (sq->window ? SQ_WINDOW : 1) && !grow_window(sq))
		return false;
	return ib_psn_distance(sq_wqe(sq, sq->head)->psn, sq->qp->sq_psn) < IB_PSN_WINDOW / 2;
}

/* Adds a WQE to the window. A list operation that succeeds is completed on its SRQ's behalf. */
static inline struct sent_wqe *add_to_window(struct sq *sq, const struct wqe *wqe, u32 packets)
{
	struct sent_wqe *sent = sq_wqe(sq, sq->tail++);

	sent->psn = sq->qp->sq_psn;
	sent->packets = packets;
	sent->length = wqe->length;
	sent->index = wqe->index;
	sent->opcode = wqe->opcode;
	sent->device_opcode = wqe->device_opcode;
	sent->status = IBV_WC_SUCCESS;
	sent->signaled = wqe->signaled && wqe->opcode < WQE_TAG_ADD;
	sent->waits_for_all = !packets;
	sent->data_size = 0;
	return sent;
}

/* Fetches it, and gives it its PSNs. */
static inline struct sent_wqe *begin(struct sq *sq, const struct wqe *wqe, u32 packets)
{
	struct sent_wqe *sent;

	if (likely(sq->unacked == sq->tail))
		sq->end_psn = sq->qp->sq_psn;
	sent = add_to_window(sq, wqe, packets);
	sent->waits_for_reads = wqe->fenced;
	requester_use_psns(sq, packets);
	sq->fetched += min(wqe->wqebbs, (u16)(sq->posted - sq->fetched));
	return sent;
}

bool requester_flush_one(struct sq *sq)
{
	struct wqe wqe;

	if (sq->unacked == sq->tail) {
		if (sq->fetched == sq->posted || !window_has_room(sq))
			return false;
		send_queue_read(sq->qp, sq->fetched, &wqe, &sq->scratch);
		begin(sq, &wqe, 0);
	}
	completer_finish(sq, IBV_WC_WR_FLUSH_ERR);
	return true;
}

static inline struct verdict check_length(struct sq *sq, const struct wqe *wqe)
{
	u64 most = sq->qp->type == QP_UD ? ib_mtu_bytes(sq->route.mtu) : sq->qp->max_message;

	if (unlikely(wqe->length > most))
		return local_error(&sq->scratch, IBV_WC_LOC_LEN_ERR, "message-too-long",
				   "the message is %" PRIu64
				   " bytes, but %s messages have at most %" PRIu64,
				   wqe->length, qp_type_name(sq->qp->type), most);
	if (likely(!wqe_is_rd_atomic(wqe)))
		return verdict_ok();
	if (wqe_is_atomic(wqe) && wqe->length != atomic_bytes(&wqe->masks))
		return local_error(&sq->scratch, IBV_WC_LOC_LEN_ERR, "atomic-length",
				   "an atomic returns %u bytes, but its buffer has %" PRIu64,
				   atomic_bytes(&wqe->masks), wqe->length);
	if (wqe->inline_sges)
		return local_error(&sq->scratch, IBV_WC_LOC_QP_OP_ERR, "inline-read",
				   "the %s brings data back, so it cannot have IBV_SEND_INLINE",
				   wqe_name(wqe));
	return verdict_ok();
}

static inline bool find_buffer(const struct qp *qp, const struct wqe *wqe,
			       const struct key_purpose *purpose, struct spans *buffer,
			       struct cause *cause)
{
	const struct sge *end = wqe->sges + wqe->num_sges;
	struct span *span = buffer->span;
	u64 is_inline = wqe->inline_sges;

	for (const struct sge *sge = wqe->sges; sge < end; sge++, is_inline >>= 1) {
		if (unlikely(!sge->length))
			continue;
		if (is_inline & 1)
			*span = (struct span){ sge->address, sge->length, SPACE_TRUSTED, NULL };
		else if (unlikely(!key_resolve(qp, qp->pd, purpose, sge, span, cause)))
			return false;
		span++;
	}
	buffer->count = span - buffer->span;
	buffer->length = wqe->length;
	return true;
}

static const struct key_purpose to_send = { 0, "the local buffer" };
static const struct key_purpose to_fill = { IBV_ACCESS_LOCAL_WRITE, "the local buffer" };

__flatten bool requester_find_buffer(const struct qp *qp, const struct wqe *wqe,
				     struct spans *buffer, struct cause *cause)
{
	return find_buffer(qp, wqe, wqe_is_rd_atomic(wqe) ? &to_fill : &to_send, buffer, cause);
}

/* It serves as a fence, and all before it has been executed. So only its keys are left to check. */
static struct verdict dump(struct sq *sq, const struct wqe *wqe)
{
	struct spans buffer;

	return requester_find_buffer(sq->qp, wqe, &buffer, &sq->scratch) ?
		       verdict_ok() :
		       VERDICT(VERDICT_ERROR, IBV_WC_LOC_PROT_ERR);
}

static __cold struct verdict execute_locally(struct sq *sq, const struct wqe *wqe)
{
	bool is_umr = wqe->opcode == WQE_BIND || wqe->opcode == WQE_INVALIDATE;
	struct mkey *indirect = is_umr ? umr_find_key(sq->qp, wqe) : NULL;
	struct verdict verdict = verdict_ok();

	if (indirect)
		verdict = umr_execute(sq->thread, sq->qp, indirect, wqe, &sq->scratch);
	else if (wqe->opcode == WQE_DUMP)
		verdict = dump(sq, wqe);
	else if (wqe->opcode == WQE_BIND)
		verdict = window_bind(sq->qp, wqe, &sq->scratch);
	else if (wqe->opcode == WQE_INVALIDATE)
		verdict = window_invalidate(sq->qp, wqe, &sq->scratch);
	else if (wqe->opcode != WQE_NOP)
		verdict = tag_list_operate(sq->thread, sq->qp, wqe, &sq->scratch);
	if (!failed(verdict))
		completer_finish(sq, IBV_WC_SUCCESS);
	return verdict;
}

static inline void build_request(struct request *req, const struct sq *sq,
				 const struct sent_wqe *sent, const struct wqe *wqe)
{
	struct headers *hdr = &req->hdr;

	req->net = &sq->route.net;
	req->packets = sent->packets;
	req->mtu = ib_mtu_bytes(sq->route.mtu);
	req->more = sq->fetched != sq->posted || (u16)(sq->next + 1) != sq->tail;
	req->is_new = sent->psn == sq->end_psn;
	req->may_pass_reads = req->unsequenced = false;
	req->injected_nak = 0;

	*hdr = sq->route.hdr;
	hdr->operation = wqe->opcode;
	hdr->has_immediate = wqe->has_immediate;
	hdr->has_invalidate = wqe->has_invalidate;
	hdr->solicited = wqe->solicited && (wqe->opcode == WQE_SEND || wqe->has_immediate);
	hdr->psn = sent->psn;
	hdr->immediate = wqe->immediate;
	hdr->length = sent->length;
	if (wqe->opcode != WQE_SEND) {
		hdr->address = wqe->remote_address;
		hdr->rkey = wqe->rkey;
	}
	if (unlikely(hdr->service >= IB_SERVICE_XRC)) {
		hdr->srqn = hdr->service == IB_SERVICE_XRC ? wqe->srqn : 0;
		req->dc_key = hdr->service == IB_SERVICE_DC ? wqe->dc_key : 0;
		req->dc_connection = sq->route.attr_generation << 16 | sq->next;
		req->dc_first_psn = sent->psn;
	}
}

/* It is one packet, which takes the PSNs of its response. A retry asks for what is missing. */
static void make_rd_atomic(struct request *req, const struct sq *sq, const struct wqe *wqe)
{
	u32 offset = sq->sent * req->mtu;

	req->packets = 1;
	req->hdr.psn = ib_psn_add(req->hdr.psn, sq->sent);
	req->hdr.address += offset;
	req->hdr.length -= offset;
	if (wqe_is_atomic(wqe)) {
		req->hdr.swap_add = wqe->swap_add;
		req->hdr.compare = wqe->compare;
		req->masks = wqe->masks;
	}
}

/* A run that meets a lock is sent again, but is on the wire only once. */
static __cold bool trace_request(struct sq *sq, struct request *req, struct spans *room)
{
	if (!sq->traced_packets || sq->traced_packets > req->packets)
		sq->traced_packets = sq->trace->request_sent(sq, req, &sq->traced_as_lost);
	if (sq->traced_packets < req->packets)
		run_keep_first(&req->run, sq->traced_packets, room);
	return sq->traced_as_lost;
}

static __noinline void keep_to_pace(struct sq *sq, struct request *req, struct spans *room)
{
	if (operation_is_rd_atomic(req->hdr.operation))
		req->hdr.length = min(req->hdr.length, (u64)sq->paced_packets * req->mtu);
	else if (sq->paced_packets < req->packets)
		run_keep_first(&req->run, sq->paced_packets, room);
}

/* Where the requester is. Responses may come before the carrier returns, so it moves on first. */
struct position {
	u32 sent, end_psn, times_gone_back;
	u16 next;
};

static inline void move_past(struct sq *sq, const struct sent_wqe *sent, const struct request *req)
{
	bool is_rd_atomic = operation_is_rd_atomic(req->hdr.operation);
	u32 end = sq->sent +
		  (is_rd_atomic ? ib_packets(req->hdr.length, sq->route.mtu) : req->packets);

	if (ib_psn_distance(sq->end_psn, sent->psn + end) <= IB_PSN_WINDOW)
		sq->end_psn = ib_psn_add(sent->psn, end);
	sq->rd_atomics += is_rd_atomic && end == sent->packets;
	sq->next += end == sent->packets;
	sq->sent = end == sent->packets ? 0 : end;
}

static __cold void move_back(struct sq *sq, struct position before)
{
	if (sq->times_gone_back != before.times_gone_back)
		return;
	/* What was answered meanwhile was ahead of this request. */
	sq->rd_atomics -=
		operation_is_rd_atomic(sq_wqe(sq, before.next)->opcode) && sq->next != before.next;
	sq->next = before.next;
	sq->sent = before.sent;
	sq->end_psn = before.end_psn;
}

static inline struct verdict transmit(struct sq *sq, struct sent_wqe *sent, const struct wqe *wqe)
{
	struct position before = { sq->sent, sq->end_psn, sq->times_gone_back, sq->next };
	struct verdict verdict;
	struct request req;
	struct spans payload;
	bool is_lost = false;

	/* A read or an atomic meets its lkey only when the response comes. */
	build_request(&req, sq, sent, wqe);
	req.payload = &payload;
	if (wqe_is_rd_atomic(wqe)) {
		spans_clear(&payload);
		make_rd_atomic(&req, sq, wqe);
	} else if (unlikely(!find_buffer(sq->qp, wqe, &to_send, &payload, &sq->scratch))) {
		return VERDICT(VERDICT_ERROR, IBV_WC_LOC_PROT_ERR);
	} else if (unlikely(sq->sent)) {
		run_skip(&req.run, sq->sent, &payload);
	}
	if (unlikely(sq->remote))
		keep_to_pace(sq, &req, &payload);
	if (unlikely(sq->watched))
		is_lost = trace_request(sq, &req, &payload);

	move_past(sq, sent, &req);
	verdict = sq->carrier->send(sq, &req, is_lost);
	if (failed(verdict) && verdict.kind != VERDICT_DROP) {
		move_back(sq, before);
		return verdict;
	}

	sq->traced_packets = 0;
	/* If a NAK has sent the requester back already, this is an earlier transmission. */
	if (failed(verdict))
		completer_note_drop(sq, req.hdr.psn,
				    sq->times_gone_back == before.times_gone_back ?
					    CAUSE_REQUEST_DROPPED :
					    CAUSE_OLD);
	if (unlikely(!req.hdr.ack_request) && req.hdr.last)
		completer_finish_unreliable(sq);
	return verdict_ok();
}

static inline bool must_wait(const struct sq *sq, const struct sent_wqe *sent)
{
	if (likely(sq->next == sq->unacked))
		return false;
	return sent->waits_for_all || (sent->waits_for_reads && sq->rd_atomics) ||
	       (operation_is_rd_atomic(sent->opcode) && sq->rd_atomics >= sq->qp->max_rd_atomic);
}

/* Returns whether it is held back. */
static __cold bool trace_wqe(struct sq *sq, struct sent_wqe *sent, const struct wqe *wqe,
			     struct verdict *verdict)
{
	u64 until = sq->trace->wqe_fetched(sq, sent, wqe);

	if (sent->status)
		*verdict = VERDICT(VERDICT_ERROR, sent->status);
	sent->status = IBV_WC_SUCCESS;
	if (until)
		sq->held_until = min(sq->held_until, until);
	return until;
}

/* The queue is the program's memory, and is read afresh for a retry. */
static __cold struct verdict check_unchanged(struct sq *sq, const struct sent_wqe *sent,
					     const struct wqe *wqe)
{
	if (wqe->opcode == sent->opcode && (u32)wqe->length == sent->length &&
	    (sent->packets || wqe_is_local(wqe)))
		return verdict_ok();
	return local_error(&sq->scratch, IBV_WC_LOC_QP_OP_ERR, "malformed-request",
			   "the entry in the send queue changed before it was completed");
}

/* A WQE fails only when it is the oldest, so that those ahead of it have their own outcomes. */
static __cold bool on_verdict(struct sq *sq, struct sent_wqe *sent, struct verdict verdict)
{
	if (verdict.kind == VERDICT_BUSY)
		sq_back_off(sq);
	else if (verdict.kind != VERDICT_AGAIN && sent != sq_wqe(sq, sq->unacked))
		sent->waits_for_all = true;
	else if (verdict.kind != VERDICT_AGAIN)
		completer_fail(sq,
			       verdict.kind == VERDICT_ERROR ? verdict.code : IBV_WC_LOC_PROT_ERR,
			       &sq->scratch);
	return true;
}

__flatten bool requester_step(struct sq *sq)
{
	bool is_new = sq->next == sq->tail;
	struct verdict verdict = verdict_ok();
	struct sent_wqe *sent = NULL;
	struct wqe wqe;

	if (unlikely(sq->rnr_until))
		return false;
	if (likely(is_new)) {
		if (sq->fetched == sq->posted || !window_has_room(sq))
			return false;
	} else {
		sent = sq_wqe(sq, sq->next);
		if (must_wait(sq, sent))
			return false;
	}

	/* In this order: a record is removed first, and copies that use it are revoked after. */
	memory_begin(sq->thread);
	if (unlikely(!send_queue_read(sq->qp, sent ? sent->index : sq->fetched, &wqe,
				      &sq->scratch))) {
		verdict = VERDICT(VERDICT_ERROR, IBV_WC_LOC_QP_OP_ERR);
	} else if (likely(!wqe_is_local(&wqe))) {
		if (unlikely(!route_cache_update(&sq->route, sq->thread, sq->qp, &wqe)))
			return on_verdict(sq, sent, VERDICT(VERDICT_BUSY, 0));
		verdict = check_length(sq, &wqe);
	}
	if (likely(is_new)) {
		sent = begin(sq, &wqe,
			     failed(verdict) || wqe_is_local(&wqe) ?
				     0 :
				     ib_packets(wqe.length, sq->route.mtu));
		if (must_wait(sq, sent))
			return false;
	} else if (!failed(verdict)) {
		verdict = check_unchanged(sq, sent, &wqe);
	}

	if (unlikely(sq->watched) && !failed(verdict) && trace_wqe(sq, sent, &wqe, &verdict))
		return false;
	if (unlikely(sq->remote) && !failed(verdict) && sent->packets) {
		sq->paced_packets = sq->remote->pace(sq, sent);
		if (!sq->paced_packets)
			return false;
	}
	if (!failed(verdict))
		verdict = likely(sent->packets) ? transmit(sq, sent, &wqe) :
						  execute_locally(sq, &wqe);
	return !failed(verdict) || on_verdict(sq, sent, verdict);
}

__flatten bool requester_is_at_rest(struct sq *sq, struct thread_slot *thread)
{
	struct qp *qp = sq->qp = qp_find(sq->node, sq->qpn);

	if (!qp || qp_state(qp) != IBV_QPS_RTS || sq->reset_generation != qp->reset_generation ||
	    sq->head != sq->tail || !route_cache_is_current(&sq->route, qp) || sq_is_watched())
		return false;
	sq->thread = thread;
	sq->watched = false;
	store_relaxed(&sq->posted, send_queue_posted(qp->sq_doorbell));
	memory_begin(thread);
	return (u16)(sq->posted - sq->fetched) <= qp->sq_wqebbs;
}

__flatten bool requester_complete_now(struct sq *sq, const struct wqe *wqe)
{
	add_to_window(sq, wqe, 0);
	sq->unacked = sq->next = sq->tail;
	return sq_complete(sq);
}

void requester_add_unanswered(struct sq *sq, const struct wqe *wqe)
{
	begin(sq, wqe, 1);
	sq->end_psn = sq->qp->sq_psn;
}
