#include "soak_session.h"

#include "side.h"

/* 16 ms, eight times: some flaps are ridden out, and some are not. */
#define ACK_TIMEOUT 12

int qp_to_init(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .qp_access_flags = REMOTE_ACCESS,
				    .port_num = 1 };

	return ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

int session_connect(const struct session *session, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR,
				    .path_mtu = IBV_MTU_1024,
				    .rq_psn = -session->number & 0xffffff,
				    .sq_psn = -session->number & 0xffffff,
				    .dest_qp_num = session->address.qpn,
				    .ah_attr = port_address_vector(session->address.port),
				    .max_rd_atomic = SEND_DEPTH,
				    .max_dest_rd_atomic = SEND_DEPTH,
				    .min_rnr_timer = 14,
				    .timeout = ACK_TIMEOUT,
				    .retry_cnt = 7,
				    .rnr_retry = 7 };
	int err;

	err = ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER);
	if (err)
		return err;
	attr.qp_state = IBV_QPS_RTS;
	err = ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
	if (err)
		return err;
	session->ours->ready = session->number;
	board->counters[COUNT_CONNECTIONS]++;
	return 0;
}

void session_offer(struct session *session, int peer, struct address ours)
{
	struct end *end = &board->seats[me.index].ends[peer];

	*session = (struct session){ .peer = peer,
				     .flaps = board->flaps,
				     .exits = board->seats[peer].exits,
				     .ours = end,
				     .theirs = &board->seats[peer].ends[me.index] };
	session->number = *session_of(me.index, peer);
	end->offered = end->ready = 0;
	end->posted = end->completed = end->acknowledged = end->received = 0;
	end->address = ours;
	end->offered = session->number;
}

bool session_can_resolve(const struct session *session)
{
	return me.port.lid ||
	       !(board->seats[me.index].is_cut_off || board->seats[session->peer].is_cut_off);
}

bool session_take_offer(struct session *session)
{
	if (session->theirs->offered != session->number)
		return false;
	session->address = session->theirs->address;
	atomic_thread_fence(memory_order_acquire);
	return session->theirs->offered == session->number;
}

void session_end(const struct session *session)
{
	uint32_t number = session->number;

	atomic_compare_exchange_strong(session_of(me.index, session->peer), &number, number + 1);
}

bool session_is_over(const struct session *session)
{
	return *session_of(me.index, session->peer) != session->number;
}

bool session_may_post(const struct session *session)
{
	return !board->quiet && session->theirs->ready == session->number;
}

uint64_t session_key(const struct session *session, int sender, uint32_t number)
{
	return mix(mix((uint64_t)session->number << 32 | number) + (uint64_t)sender * WORKERS * 2 +
		   me.index + session->peer);
}

/* Of a count that is odd while something goes on. */
static bool has_happened(uint32_t then, uint32_t now)
{
	return then % 2 || then != now;
}

/*
 * Only a death, a peer that has hung up or a link that went down excuses an error; and only a peer
 * that deregisters as it exits may refuse an access.
 */
void session_check_excuse(const struct session *session, const struct ibv_wc *wc)
{
	const struct seat *ours = &board->seats[me.index], *theirs = &board->seats[session->peer];
	bool excused = false;

	if (wc->status == IBV_WC_REM_ACCESS_ERR)
		excused = has_happened(session->exits, theirs->exits);
	if (wc->status == IBV_WC_RETRY_EXC_ERR || wc->status == IBV_WC_WR_FLUSH_ERR)
		excused = theirs->dying || ours->device_is_dead || ours->exits % 2 ||
			  session_is_over(session) || has_happened(session->flaps, board->flaps);
	if (!excused)
		soak_fail("qp %#x, from worker %d to %d: %s", wc->qp_num, me.index, session->peer,
			  ibv_wc_status_str(wc->status));
}

void session_check_arrivals(const struct session *session)
{
	const struct end *theirs = session->theirs;
	uint32_t acknowledged = theirs->ready == session->number ? theirs->acknowledged : 0;

	if (acknowledged > session->ours->received && theirs->ready == session->number)
		soak_fail("worker %d had %u messages acknowledged, but %u arrived", session->peer,
			  acknowledged, session->ours->received);
}
